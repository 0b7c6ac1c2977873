"""Each package manager, as the real program, sets a project up and judges a change with no settings.

All dependencies are local, but for the pytest of the uv workspace, which comes from PyPI.
"""

import io
import json
import os
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import install_hooks
import install_managers
import install_runners
import pytest

CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")
QUIET = {
    "LANG": "C.UTF-8",
    "DO_NOT_TRACK": "1",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_NOLOGO": "1",
    "PDM_CHECK_UPDATE": "0",
    "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
    "YARN_ENABLE_TELEMETRY": "0",
    "COMPOSER_DISABLE_NETWORK": "1",
    "COMPOSER_ALLOW_SUPERUSER": "1",
    "GOTOOLCHAIN": "local",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}
WHEEL = "dep-1-py3-none-any.whl"
PROJECT = '[project]\nname = "{}"\nversion = "1"\nrequires-python = ">=3.11"\n'


@pytest.fixture
def repo(repo):
    folders = (install_managers.FOLDER / "bin", install_runners.FOLDER / "conda/bin", repo.env["PATH"])
    repo.env |= QUIET | {name: os.environ[name] for name in CERTIFICATES if name in os.environ}
    repo.env["PATH"] = os.pathsep.join(map(str, folders))
    repo.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    return repo


def prepare(repo, program, files, lock="true"):
    """Commits the files, and the lock file that the real program makes of them."""
    if not shutil.which(program, path=repo.env["PATH"]):
        pytest.skip(f"{program} is not installed: run the scripts tests/install_*.py")
    ignored = ("node_modules", ".venv", ".pdm-python", ".pnp.*", ".yarn", "vendor", "target", "build", ".gradle", "obj")
    repo.write({".gitignore": "\n".join(ignored), **files})
    repo.sh(lock)
    repo.commit({})


def judges(repo, file, named, check=None):
    """Rewriting the 8 in `file` as (4 + 4) passes. As 0 it fails, and the output holds `named`."""
    tooling = repo.tooling(setup=None, check=check)
    change, result = repo.judge({file: repo.text(file).replace("8", "(4 + 4)")}, tooling)
    assert result.passed, result.output
    assert change.files == (file,)
    _, result = repo.judge({file: repo.text(file).replace("8", "0")}, tooling)
    assert not result.passed
    assert named in result.output


def wheel():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("dep.py", "EIGHT = 8\n")
        archive.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        archive.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("dep-1.dist-info/RECORD", "dep.py,,\ndep-1.dist-info/METADATA,,\ndep-1.dist-info/WHEEL,,\n")
    return content.getvalue()


PYTHON_TOOLS = {
    "uv": ("pyproject.toml", f'dependencies = ["dep"]\n[tool.uv.sources]\ndep = {{path = "{WHEEL}"}}'),
    "poetry": (
        "pyproject.toml",
        "[tool.poetry]\npackage-mode = false\n[tool.poetry.group.test]\noptional = true\n"
        f'[tool.poetry.group.test.dependencies]\ndep = {{path = "{WHEEL}"}}',
    ),
    "pdm": ("pyproject.toml", f'dependencies = ["dep @ file:///${{PROJECT_ROOT}}/{WHEEL}"]'),
    "pipenv": ("Pipfile", f'[dev-packages]\ndep = {{file = "./{WHEEL}"}}'),
}


@pytest.mark.parametrize("program", PYTHON_TOOLS)
def test_a_python_project_is_installed_by_its_own_tool_into_its_worktree(repo, program):
    name, text = PYTHON_TOOLS[program]
    head = "" if program == "pipenv" else PROJECT.format("shop")
    prepare(repo, program, {name: head + text, WHEEL: wheel(), "net.py": "NET = 8\n"}, f"{program} lock")
    check = """.venv/bin/python -Bc 'import dep, net; assert net.NET == dep.EIGHT, "wrong sum"'"""
    judges(repo, "net.py", "AssertionError: wrong sum", check)


@pytest.mark.parametrize(("program", "setup"), [("poetry", "poetry install"), ("pipenv", "pipenv install --dev")])
def test_a_set_up_of_the_users_keeps_no_package_that_the_work_has_dropped(repo, program, setup):
    name, text = PYTHON_TOOLS[program]
    head = "" if program == "pipenv" else PROJECT.format("shop")
    text = text.replace("optional = true\n", "")
    prepare(repo, program, {name: head + text, WHEEL: wheel()}, f"{program} lock")
    tooling = repo.tooling(setup=setup, check=f"{program} run python -c 'import dep'")
    assert repo.judge({"notes.txt": "more"}, tooling)[1].passed
    lock = "Pipfile.lock" if program == "pipenv" else "poetry.lock"
    _, result = repo.judge({name: head + text.partition("dep = ")[0], lock: None}, tooling)
    assert "No module named 'dep'" in result.output


BUILDER = """
import pathlib, zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/shop-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("built.py", pathlib.Path("net.in").read_text())
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n")
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("shop-1.dist-info/RECORD", "built.py,,\\n")
    return "shop-1-py3-none-any.whl"
build_editable = build_wheel
"""


@pytest.mark.parametrize(
    ("setup", "python", "settings"),
    [
        (None, ".venv/bin/python", ""),
        (None, ".venv/bin/python", '[tool.uv]\ncache-keys = [{file = "builder.py"}]'),
        ("uv venv -q && uv pip install -q .", ".venv/bin/python", ""),
        ("", "uv run -q python", ""),
    ],
    ids=["detected", "with cache keys", "given", "in the check"],
)
def test_a_build_that_uv_has_cached_never_stands_for_changed_sources(repo, setup, python, settings):
    system = '[build-system]\nrequires = []\nbuild-backend = "builder"\nbackend-path = ["."]\n'
    files = {"pyproject.toml": PROJECT.format("shop") + system + settings, "builder.py": BUILDER, "net.in": "NET = 8"}
    prepare(repo, "uv", files, "uv lock")
    tooling = repo.tooling(setup=setup, check=f"{python} -Bc 'import built; assert built.NET == 8'")
    passed = [repo.judge({"net.in": f"NET = {net}"}, tooling)[1].passed for net in ("4 + 4", "0", "2 * 4", "1")]
    assert passed == [True, False, True, False]


def test_each_member_of_a_uv_workspace_is_tested(repo):
    files = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["packages/*"]'}
    for name in ("api", "web"):
        files[f"packages/{name}/pyproject.toml"] = PROJECT.format(name)
        files[f"packages/{name}/net.py"] = "NET = 8\n"
        files[f"packages/{name}/test_net.py"] = "import net\ndef test_net():\n    assert net.NET == 8\n"
    prepare(repo, "uv", files, "uv lock")
    judges(repo, "packages/web/net.py", "test_net")


@pytest.mark.parametrize("tool", ["npm", "pnpm", "yarn", "modern yarn", "bun"])
def test_a_javascript_workspace_is_installed_by_its_own_tool_and_its_members_are_tested(repo, tool):
    program = tool.split()[-1]
    version = "workspace:*" if tool == "pnpm" else "1.0.0"
    web = {"name": "web", "version": "1.0.0", "scripts": {"test": "node test.js"}, "dependencies": {"core": version}}
    files = {
        "package.json": json.dumps({"name": "shop", "private": True, "workspaces": ["packages/*"]}),
        "packages/core/package.json": '{"name": "core", "version": "1.0.0"}',
        "packages/core/index.js": "module.exports = 8\n",
        "packages/web/package.json": json.dumps(web),
        "packages/web/test.js": "require('assert').equal(require('core'), 8)\n",
    }
    if tool == "pnpm":
        files["pnpm-workspace.yaml"] = "packages:\n  - packages/*\n"
    if tool == "modern yarn":
        files[".yarnrc.yml"] = f"yarnPath: {install_managers.FOLDER}/node_modules/berry/bin/yarn.js\n"
    prepare(repo, program, files, f"{program} install")
    judges(repo, "packages/core/index.js", "0 == 8")


def test_every_crate_of_a_cargo_workspace_is_tested(repo):
    crate = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
    files = {
        "Cargo.toml": crate.format("shop") + '[workspace]\nmembers = ["net"]',
        "src/lib.rs": "",
        "net/Cargo.toml": crate.format("net"),
        "net/src/lib.rs": "#[test]\nfn is_eight() { assert_eq!(8, 5 + 3) }",
    }
    prepare(repo, "cargo", files)
    judges(repo, "net/src/lib.rs", "is_eight")


def test_every_module_of_a_go_workspace_is_tested(repo):
    files = {"go.work": "go 1.21\nuse ./api\nuse ./web\n"}
    for name in ("api", "web"):
        files[f"{name}/go.mod"] = f"module example.com/{name}\ngo 1.21\n"
        files[f"{name}/net_test.go"] = (
            'package net\nimport "testing"\nfunc TestNet(t *testing.T) { if 8 != 5+3 { t.Fail() } }\n'
        )
    prepare(repo, "go", files)
    judges(repo, "web/net_test.go", "TestNet")


def test_a_pass_that_go_has_cached_never_stands_for_a_program_that_the_test_runs(repo):
    test = 'func TestNet(t *testing.T) { if exec.Command("sh", "net.sh").Run() != nil { t.Fail() } }'
    files = {
        "go.mod": "module example.com/net\ngo 1.21\n",
        "net_test.go": f'package net\nimport ("os/exec"; "testing")\n{test}\n',
        "net.sh": "test $((8)) = $((5 + 3))",
    }
    prepare(repo, "go", files)
    judges(repo, "net.sh", "TestNet")


JAVA_TEST = (
    "public class NetTest { @org.junit.Test public void isEight() { org.junit.Assert.assertEquals(5 + 3, 8); } }"
)
DEBIAN_MAVEN = Path("/usr/share/maven-repo")


def test_a_maven_project_is_tested(repo):
    if not (plugins := DEBIAN_MAVEN / "org/apache/maven/plugins").exists():
        pytest.skip("Debian's Maven plugins are not installed: run tests/install_system.py")
    pinned = "".join(
        f"<plugin><artifactId>{folder.name}</artifactId><version>{min(folder.iterdir()).name}</version></plugin>"
        for folder in (plugins / f"maven-{name}-plugin" for name in ("resources", "compiler", "surefire"))
    )
    pom = f"""<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId>
        <version>1</version><build><plugins>{pinned}</plugins></build>
        <properties><maven.compiler.release>11</maven.compiler.release></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
        </dependency></dependencies></project>"""
    config = f"--offline\n-Dmaven.repo.local={DEBIAN_MAVEN}\n"
    prepare(repo, "mvn", {"pom.xml": pom, ".mvn/maven.config": config, "src/test/java/NetTest.java": JAVA_TEST})
    judges(repo, "src/test/java/NetTest.java", "isEight")


RECENT_MAVEN = install_managers.FOLDER / "conda/bin/mvn"
POM = "<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>{}</project>"


def test_what_an_agent_installs_with_maven_serves_that_agent_and_no_check(repo):
    if not (plugin := DEBIAN_MAVEN / "org/apache/maven/plugins/maven-install-plugin").exists():
        pytest.skip("Debian's Maven plugins are not installed: run tests/install_system.py")
    name = "<groupId>a</groupId><artifactId>shop</artifactId><version>1</version>"
    mirror = f"<mirror><id>debian</id><mirrorOf>*</mirrorOf><url>file://{DEBIAN_MAVEN}</url></mirror>"
    files = {
        "pom.xml": POM.format(name),
        "app/pom.xml": POM.format(f"<parent>{name}<relativePath/></parent><artifactId>app</artifactId>"),
        "settings.xml": f"<settings><mirrors>{mirror}</mirrors></settings>",
    }
    prepare(repo, RECENT_MAVEN, files)
    maven = f"{RECENT_MAVEN} --batch-mode --settings settings.xml"
    tooling = repo.tooling(check=f"{maven} --file app validate")
    worktree = repo.start(tooling=tooling)
    install = f"{maven} org.apache.maven.plugins:{plugin.name}:{max(plugin.iterdir()).name}:install"
    own = worktree.shell.run(f"{install} && {tooling.check}", tooling, None, worktree.shell.environment(tooling))
    assert own.passed, own.output
    assert not worktree.snapshot(repo.head(), "r1/dev", tooling).files
    assert "Non-resolvable parent POM" in repo.judge(HARMLESS, tooling)[1].output


def test_a_gradle_project_is_tested(repo):
    jars = "'/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar'"
    files = {
        "settings.gradle": "include 'net'",
        "net/build.gradle": f"plugins {{ id 'java' }}\ndependencies {{ testImplementation files({jars}) }}",
        "net/src/test/java/NetTest.java": JAVA_TEST,
    }
    repo.env["GRADLE_USER_HOME"] = str(repo.folder / "home/.gradle")
    prepare(repo, "gradle", files)
    judges(repo, "net/src/test/java/NetTest.java", "isEight")


def test_a_dotnet_solution_is_restored_and_tested(repo):
    """The project's own target stands in for a test framework, which would have to come from NuGet."""
    target = '<Target Name="VSTest"><Error Condition="$([MSBuild]::Add(5, 3)) != $(Net)" Text="wrong sum" /></Target>'
    files = {
        "nuget.config": "<configuration><packageSources><clear /></packageSources></configuration>",
        "Shop.slnx": '<Solution><Project Path="Net/Net.csproj" /></Solution>',
        "Net/Net.csproj": '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net10.0</TargetFramework>'
        "<Net>$([MSBuild]::Add(0, 8))</Net></PropertyGroup></Project>",
        "Directory.Build.targets": f"<Project>{target}</Project>",
    }
    prepare(repo, "dotnet", files)
    tooling = repo.tooling(setup=None, check=None)
    assert repo.judge({"notes.txt": "more"}, tooling)[1].passed
    _, result = repo.judge({"Net/Net.csproj": files["Net/Net.csproj"].replace("8", "0")}, tooling)
    assert "wrong sum" in result.output


def test_a_bundler_project_is_installed_and_tested(repo):
    files = {
        "Gemfile": 'gem "rspec"\n',
        "spec/net_spec.rb": 'describe("net") { it("is eight") { expect(8).to eq 5 + 3 } }',
    }
    prepare(repo, "bundle", files, "bundle lock --local")
    judges(repo, "spec/net_spec.rb", "is eight")


def test_a_composer_project_is_installed_and_tested(repo):
    repositories = [{"type": "path", "url": "runner"}, {"packagist": False}]
    test = "<?php class NetTest extends PHPUnit\\Framework\\TestCase {"
    test += " function testNet() { $this->assertSame(5 + 3, 8); } }"
    files = {
        "composer.json": json.dumps({"repositories": repositories, "require-dev": {"local/runner": "1.0"}}),
        "runner/composer.json": json.dumps({"name": "local/runner", "version": "1.0", "bin": ["phpunit"]}),
        "runner/phpunit": f'#!/bin/sh\nexec {shutil.which("phpunit")} "$@"\n',
        "phpunit.xml": '<phpunit><testsuite name="all"><directory>tests</directory></testsuite></phpunit>',
        "tests/NetTest.php": test,
    }
    prepare(repo, "composer", files, "composer update --no-audit")
    judges(repo, "tests/NetTest.php", "testNet")


def verdicts(repo, *edits, setup=None, check=None):
    """Whether each passes, when one worktree sees them in turn."""
    return [repo.judge(each, repo.tooling(setup=setup, check=check))[1].passed for each in edits]


HARMLESS = {"notes.txt": "more"}
CRATE = '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
NET_TEST = "#[test]\nfn is_eight() { assert_eq!(include!(%s), 8) }"


def test_a_build_script_of_cargo_runs_for_each_check(repo):
    """What it wrote among the sources is gone by then, and it does not name all that it reads."""
    script = 'fn main() { println!("cargo:rerun-if-changed=build.rs"); std::fs::copy("net.in", "src/build").unwrap(); }'
    prepare(repo, "cargo", {"Cargo.toml": CRATE, "build.rs": script, "net.in": "8", "src/lib.rs": NET_TEST % '"build"'})
    assert verdicts(repo, HARMLESS, {"net.in": "4 + 4"}, {"net.in": "0"}) == [True, True, False]


def test_cargo_keeps_nothing_that_was_built_from_a_deleted_source(repo):
    test = '#[test]\nfn runs() { std::process::Command::new("target/debug/net").status().unwrap(); }'
    files = {"Cargo.toml": CRATE, "src/lib.rs": "", "src/bin/net.rs": "fn main() {}", "tests/net.rs": test}
    prepare(repo, "cargo", files)
    assert verdicts(repo, HARMLESS, {"src/bin/net.rs": None}) == [True, False]


def test_cargo_builds_a_dependency_once(repo):
    log = repo.folder / "log"
    script = (
        f'fn main() {{ std::fs::write("{log}", std::fs::read_to_string("{log}").unwrap_or_default() + "x").unwrap() }}'
    )
    repo.write({"Cargo.toml": CRATE.replace("shop", "dep"), "src/lib.rs": "", "build.rs": script}, repo.folder / "dep")
    manifest = CRATE + f'[dependencies]\ndep = {{path = "{repo.folder}/dep"}}'
    prepare(repo, "cargo", {"Cargo.toml": manifest, "src/lib.rs": "#[test]\nfn runs() {}"})
    assert verdicts(repo, HARMLESS, HARMLESS) == [True, True]
    assert log.read_text() == "x"


def test_a_program_that_the_set_up_builds_with_cargo_is_there_for_the_check(repo):
    files = {
        "Cargo.toml": CRATE + '[dependencies]\nnet = {path = "net"}',
        "src/lib.rs": "",
        "src/main.rs": "fn main() { assert_eq!(net::NET, 8) }",
        "net/Cargo.toml": CRATE.replace("shop", "net"),
        "net/src/lib.rs": "pub const NET: u8 = 8;",
    }
    prepare(repo, "cargo", files, "cargo generate-lockfile")
    edits = HARMLESS, {"net/src/lib.rs": "pub const NET: u8 = 0;"}
    assert verdicts(repo, *edits, setup="cargo build -q", check="target/debug/shop") == [True, False]


def package(**fields):
    return json.dumps({"name": "shop", "version": "1.0.0", **fields})


@pytest.mark.parametrize(("tool", "scripts"), [("pnpm", {}), ("bun", {"prepare": "node -e 0"})], ids=["pnpm", "bun"])
def test_an_installed_copy_of_a_local_package_follows_its_sources(repo, tool, scripts):
    files = {
        "package.json": package(dependencies={"core": "file:./core"}, scripts={"test": "node test.js", **scripts}),
        "core/package.json": package(name="core"),
        "core/index.js": "module.exports = 8",
        "test.js": "require('assert').equal(require('core'), 8)",
    }
    prepare(repo, tool, files, f"{tool} install")
    assert verdicts(repo, HARMLESS, {"core/index.js": "module.exports = 0"}) == [True, False]


def with_packed(repo, files, **scripts):
    """Commits an npm project that depends on a packed `dep`, whose own scripts these are."""
    repo.write({"package/package.json": package(name="dep", scripts=scripts), "package/index.js": "exports.net = 0\n"})
    prepare(repo, "npm", files, "tar czf dep.tgz package && rm -r package && npm install")


def test_what_a_dependency_generates_on_install_follows_its_sources(repo):
    """As Prisma's client does, in a project whose own script does something else."""
    scripts = {"prepare": "node -e 0", "test": "node -e 'assert.equal(require(`dep`).net, 8)'"}
    files = {"package.json": package(dependencies={"dep": "dep.tgz"}, scripts=scripts), "schema": "exports.net = 8"}
    with_packed(repo, files, postinstall='cp "$INIT_CWD/schema" index.js')
    assert verdicts(repo, HARMLESS, {"schema": "exports.net = 0"}) == [True, False]


def test_a_changed_patch_is_applied_to_a_package_as_it_came(repo):
    """As patch-package does it."""
    scripts = {"postinstall": "patch -d node_modules/dep index.js < patches/dep.patch", "test": "node -e 0"}
    patch = "@@ -1 +1 @@\n-exports.net = 0\n+exports.net = 8\n"
    manifest = package(dependencies={"dep": "dep.tgz"}, scripts=scripts)
    with_packed(repo, {"package.json": manifest, "patches/dep.patch": patch})
    assert verdicts(repo, {"patches/dep.patch": patch.replace("8", "4 + 4")}) == [True]


def test_typescript_builds_every_file_again_though_its_notes_lie_among_the_packages(repo):
    if not (tsc := install_hooks.FOLDER / "node_modules/.bin/tsc").exists():
        pytest.skip("TypeScript is not installed: run tests/install_hooks.py")
    options = "--incremental --tsBuildInfoFile node_modules/.tmp/a.tsbuildinfo --noCheck --lib es5 --outDir build"
    scripts = {"prepare": f"{tsc} {options} a.ts b.ts", "test": "node build/a.js && node build/b.js"}
    manifest = package(dependencies={"dep": "dep.tgz"}, scripts=scripts)
    with_packed(repo, {"package.json": manifest, "a.ts": "const a = 1", "b.ts": "const b = 1"})
    assert verdicts(repo, {"a.ts": "const a = 2"}) == [True]


@pytest.mark.parametrize("place", ["node_modules/.cache", "$TMPDIR"])
def test_jest_keeps_nothing_that_an_earlier_transformer_made(repo, place):
    settings = {"transform": {"\\.txt$": "./text.js"}}
    files = {
        "package.json": package(jest=settings),
        "text.js": "exports.process = text => ({code: `module.exports = ${text}`})",
        "net.txt": "8",
        "net.test.js": "test('net', () => expect(require('./net.txt')).toBe(8))",
    }
    prepare(repo, "node", files)
    check = f"{install_runners.FOLDER}/node_modules/.bin/jest --cacheDirectory={place}/jest"
    edits = HARMLESS, {"text.js": files["text.js"].replace("${text}", "0")}
    assert verdicts(repo, *edits, setup="mkdir node_modules", check=check) == [True, False]


def test_a_new_folder_that_setuptools_cannot_place_fails_the_set_up(repo):
    system = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
    prepare(repo, "uv", {"pyproject.toml": PROJECT.format("shop") + system, "shop/__init__.py": ""}, "uv lock")
    assert verdicts(repo, HARMLESS, {"data/prices.csv": "8"}, check="python -c 'import shop'") == [True, False]


def test_ruff_judges_a_file_again_when_others_have_changed(repo):
    """The new module makes `net` the project's own, whose imports stand apart."""
    repo.commit({"shop.py": "import dep\nimport net\n"})
    check = shlex.join([str(Path(sys.executable).with_name("ruff")), "check", "--select", "I"])
    assert verdicts(repo, HARMLESS, {"net.py": ""}, setup="", check=check) == [True, False]


def test_go_compiles_again_when_a_c_header_outside_the_package_changes(repo):
    files = {
        "go.mod": "module example.com/net\ngo 1.21\n",
        "net.go": 'package net\n// #include "include/net.h"\nimport "C"\nconst Net = C.NET\n',
        "net_test.go": 'package net\nimport "testing"\nfunc TestNet(t *testing.T) { if Net != 5+3 { t.Fail() } }\n',
        "include/net.h": "#define NET 8\n",
    }
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    repo.env |= {"CGO_ENABLED": "1", "CC": "gcc"}
    prepare(repo, "go", files)
    judges(repo, "include/net.h", "TestNet")


def test_a_generator_that_writes_among_the_packages_sees_a_new_source(repo):
    scripts = {"postinstall": "cp schemas/*.js node_modules", "test": "node -e 'require(`price`)'"}
    manifest = package(dependencies={"dep": "dep.tgz"}, scripts=scripts)
    with_packed(repo, {"package.json": manifest, "schemas/a.js": "1", "schemas/README.md": "The schemas"})
    assert verdicts(repo, {"schemas/price.js": "8"}, HARMLESS) == [True, False]


@pytest.mark.parametrize(
    ("generator", "edits"),
    [
        ("cp -r models build && cd node_modules && cat ../models/* | xargs touch", {"models/shop": "tax.js"}),
        ("cp -r models build && cd node_modules && cat ../models/* | xargs -r touch", {"models/shop": None}),
        ("cd node_modules && cat ../models/* | xargs -r touch", {"models/shop": ""}),
    ],
    ids=["another is generated", "its source is gone", "none is generated"],
)
def test_a_file_among_the_packages_is_gone_once_it_is_no_longer_generated(repo, generator, edits):
    manifest = package(dependencies={"dep": "dep.tgz"}, scripts={"postinstall": generator})
    with_packed(repo, {"package.json": manifest, "models/shop": "price.js", "models/empty": ""})
    assert verdicts(repo, HARMLESS, edits, check="test -e node_modules/price.js") == [True, False]


BUILD_SCRIPTS = {
    "Makefile": "all:\n\tmkdir build; test ! -e options/debug || touch build/debug\n",
    "CMakeLists.txt": "project(shop NONE)\nset(CMAKE_MODULE_PATH ${CMAKE_SOURCE_DIR})\ninclude(Debug)\n",
    "Debug.cmake": "if(EXISTS ${CMAKE_SOURCE_DIR}/options/debug)\nfile(TOUCH build/debug)\nendif()\n",
}


@pytest.mark.parametrize("setup", ["make", "cmake -B build"])
def test_a_build_folder_is_made_again_when_a_file_comes_that_the_build_only_looks_for(repo, setup):
    prepare(repo, setup.split()[0], {**BUILD_SCRIPTS, "options/other": ""})
    edits = HARMLESS, {"options/debug": ""}
    assert verdicts(repo, *edits, setup=setup, check="test ! -e build/debug") == [True, False]
