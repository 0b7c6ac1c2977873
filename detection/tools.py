"""The table of tools: one entry for each package manager. To teach Callboard another, add an entry."""

from collections.abc import Callable
from dataclasses import dataclass

from . import compiled, javascript, python, ruby
from .folder import Folder


def _none(_folder: Folder) -> None:
    return None


@dataclass(frozen=True, kw_only=True)
class Tool:
    language: str
    """A folder has at most one tool for each. The first in the table that claims it wins."""
    program: str
    home_page: str
    markers: tuple[str, ...]
    """A package has one of these files."""
    inputs: tuple[str, ...] = ()
    """The other files that its set-up depends on."""
    used_in: Callable[[Folder], bool] | None = None
    """Where a marker alone does not show that this is the project's tool."""
    setup: Callable[[Folder, bool], str] | str = ""
    """A function is also told whether the check needs pytest."""
    rebuild: Callable[[Folder], str | None] = _none
    check: Callable[[Folder], str]
    """Empty if the folder has no tests, or the check of its workspace runs them."""
    junit: Callable[[Folder], str | None] = _none
    workspace: Callable[[Folder], Folder | None] = _none
    wrapper: str | None = None
    """A script in the project that fetches the tool, and needs only Java."""
    also_for_chores: bool = False
    """Projects in other languages use it too, for a docs site or a release. So it counts only with tests."""

    def claims(self, folder: Folder) -> bool:
        return self.used_in(folder) if self.used_in else bool(folder.files(*self.markers))

    def setup_in(self, folder: Folder, with_pytest: bool) -> str:
        return self.setup if isinstance(self.setup, str) else self.setup(folder, with_pytest)

    def program_in(self, folder: Folder) -> str:
        return "java" if self.wrapper and folder.has(self.wrapper) else self.program


def _javascript(program: str, home_page: str, *inputs: str) -> Tool:
    return Tool(
        language="javascript",
        program=program,
        home_page=home_page,
        markers=(javascript.MANIFEST,),
        inputs=(*javascript.LOCKS[program], "patches/*.patch", *inputs),
        used_in=lambda folder: javascript.manager(folder) == program,
        setup=javascript.setup,
        rebuild=javascript.rebuild,
        check=javascript.check,
        workspace=javascript.workspace,
    )


def _composer_check(folder: Folder) -> str:
    if "test" in folder.table("composer.json", "scripts"):
        return "COMPOSER_PROCESS_TIMEOUT=0 composer run-script --no-interaction test"
    if not folder.files("phpunit.xml*", "phpunit.dist.xml"):
        return ""
    runner = "pest" if "pestphp/pest" in folder.table("composer.json", "require-dev") else "phpunit"
    return f"vendor/bin/{runner} --log-junit {_PHP_REPORT}"


_PHP_REPORT = "vendor/junit.xml"

TOOLS = (
    Tool(
        language="python",
        program="uv",
        home_page="https://docs.astral.sh/uv",
        markers=(python.PYPROJECT,),
        inputs=("uv.lock", "uv.toml", ".python-version"),
        used_in=python.uses_uv,
        setup=python.uv_setup,
        check=python.check,
        workspace=python.uv_workspace,
    ),
    Tool(
        language="python",
        program="poetry",
        home_page="https://python-poetry.org",
        markers=(python.PYPROJECT,),
        inputs=("poetry.lock", "poetry.toml"),
        used_in=python.uses_poetry,
        setup=python.poetry_setup,
        check=python.check,
    ),
    Tool(
        language="python",
        program="pdm",
        home_page="https://pdm-project.org",
        markers=(python.PYPROJECT,),
        inputs=("pdm.lock", "pdm.toml"),
        used_in=python.uses_pdm,
        setup=python.pdm_setup,
        check=python.check,
    ),
    Tool(
        language="python",
        program="pipenv",
        home_page="https://pipenv.pypa.io",
        markers=("Pipfile",),
        inputs=("Pipfile.lock",),
        setup=python.pipenv_setup,
        check=python.check,
    ),
    Tool(
        language="python",
        program="python3",
        home_page="https://www.python.org",
        markers=(python.PYPROJECT, "setup.py", "*requirements*.txt"),
        inputs=("setup.cfg", "requirements/*.txt", "*requirements*.in", "*constraints*.txt"),
        used_in=python.uses_pip,
        setup=python.pip_setup,
        rebuild=python.pip_rebuild,
        check=python.check,
    ),
    _javascript("pnpm", "https://pnpm.io", "pnpm-workspace.yaml"),
    _javascript("bun", "https://bun.sh", "bunfig.toml"),
    _javascript("yarn", "https://yarnpkg.com", ".yarnrc", ".yarnrc.yml"),
    _javascript("npm", "https://nodejs.org", ".npmrc"),
    Tool(
        language="rust",
        program="cargo",
        home_page="https://rustup.rs",
        markers=("Cargo.toml",),
        inputs=("Cargo.lock",),
        setup="cargo fetch -q",
        check=compiled.cargo_check,
        workspace=compiled.cargo_workspace,
    ),
    Tool(
        language="go",
        program="go",
        home_page="https://go.dev",
        markers=("go.mod",),
        inputs=("go.sum", "go.work"),
        setup=lambda folder, _: "" if folder.has("vendor") else "go mod download",
        check=compiled.go_check,
    ),
    Tool(
        language="java",
        program="mvn",
        home_page="https://maven.apache.org",
        markers=("pom.xml",),
        setup=compiled.maven_setup,
        check=compiled.maven_check,
        junit=lambda _: "**/target/surefire-reports/TEST-*.xml",
        workspace=compiled.maven_workspace,
        wrapper="mvnw",
    ),
    Tool(
        language="java",
        program="gradle",
        home_page="https://gradle.org",
        markers=compiled.GRADLE_FILES,
        check=compiled.gradle_check,
        junit=lambda _: "**/build/test-results/*/TEST-*.xml",
        workspace=compiled.gradle_workspace,
        wrapper="gradlew",
    ),
    Tool(
        language="dotnet",
        program="dotnet",
        home_page="https://dotnet.microsoft.com",
        markers=(*compiled.SOLUTIONS, *compiled.DOTNET_PROJECTS),
        inputs=("packages.lock.json", "Directory.*.props", "global.json"),
        used_in=compiled.uses_dotnet,
        setup=compiled.dotnet_setup,
        check=compiled.dotnet_check,
        workspace=compiled.dotnet_workspace,
    ),
    Tool(
        language="ruby",
        program="bundle",
        home_page="https://bundler.io",
        markers=("Gemfile",),
        inputs=("Gemfile.lock", "*.gemspec"),
        setup=ruby.SETUP,
        check=ruby.check,
        also_for_chores=True,
    ),
    Tool(
        language="php",
        program="composer",
        home_page="https://getcomposer.org",
        markers=("composer.json",),
        inputs=("composer.lock",),
        setup="composer install --no-interaction --no-progress",
        check=_composer_check,
        junit=lambda folder: _PHP_REPORT if _PHP_REPORT in _composer_check(folder) else None,
        also_for_chores=True,
    ),
)

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
MARKERS = tuple(dict.fromkeys(marker for tool in TOOLS for marker in tool.markers))
MANIFESTS = (
    *MARKERS,
    *(name for tool in TOOLS for name in tool.inputs),
    *("mix.exs", "mix.lock", ".gitmodules", ".gitattributes"),
)
"""A change to one of these, in any folder, makes the set-up run again."""


def home_page(program: str) -> str | None:
    return next((tool.home_page for tool in TOOLS if tool.program == program), None)
