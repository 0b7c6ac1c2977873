import json
import shutil
import sys

import pytest

# The project builds itself, so the real pip installs it with no package index.
BACKEND = """import os, zipfile
def build_editable(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/shop-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shop.pth", os.path.abspath("src"))
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n")
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return "shop-1-py3-none-any.whl"
"""


@pytest.fixture
def active(repo):
    """The environment of a user who has this checkout installed in editable mode, and a tool of their own."""
    pyproject = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    repo.commit({"pyproject.toml": pyproject, "backend.py": BACKEND, "src/shop/__init__.py": "WHO = 'user'\n"})
    venv = repo.folder / "venv"
    repo.sh([sys.executable, "-m", "venv", "--without-pip", venv])
    (packages,) = venv.glob("lib/*/site-packages")
    repo.write({"shop.pth": str(repo.root / "src")}, packages)
    repo.hook("users-tool", f'exec "{venv}/bin/python" -c "import shop; print(shop.WHO)"', "../venv/bin")
    path = f"{venv}/bin:{repo.env['PATH']}"
    return {
        **repo.env,
        "VIRTUAL_ENV": str(venv),
        "PATH": path,
        "PYTHONPATH": str(repo.root / "src"),
        "PIP_NO_INDEX": "1",
    }


@pytest.mark.parametrize(("setup", "options"), [(None, "-I"), ("pip install -qe .", "-I"), ("", "")])
def test_the_check_imports_the_worktrees_code_with_the_users_environment_active(repo, active, setup, options):
    tooling = repo.tooling(
        env=active, setup=setup, check=f"users-tool && python {options} -c 'import shop; print(shop.WHO)'"
    )
    change, result = repo.judge({"src/shop/__init__.py": "WHO = 'agent'\n"}, tooling)
    assert (change.files, result.output) == (("src/shop/__init__.py",), "agent\nagent\n")
    assert repo.sh([repo.folder / "venv/bin/users-tool"]) == "user"


def test_the_installer_does_not_import_the_project_and_what_it_builds_follows_the_source(repo, active):
    builds = BACKEND.replace('wheel.writestr("shop.pth"', 'wheel.write("built.txt"); wheel.writestr("shop.pth"')
    repo.commit({"backend.py": builds, "built.txt": "old", "src/venv.py": "raise SystemExit('shadowed')"})
    tooling = repo.tooling(env=active, setup=None, check="cat .venv/lib/*/site-packages/built.txt")
    assert repo.judge({"built.txt": "new"}, tooling)[1].output == "new"


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_node_project_is_installed_and_tested_with_no_settings(repo):
    package = {"scripts": {"test": "node -p \"require('lib')\""}, "dependencies": {"lib": "file:lib"}}
    repo.commit({"package.json": json.dumps(package), "lib/package.json": '{"name": "lib"}', "lib/index.js": ""})
    offline = {**repo.env, "npm_config_offline": "true", "npm_config_update_notifier": "false"}
    change, result = repo.judge(
        {"lib/index.js": "module.exports = 6 * 7"}, repo.tooling(setup=None, check=None, env=offline)
    )
    assert change.files == ("lib/index.js",) and result.passed and result.output.endswith("42\n")
