"""How JavaScript projects are installed and tested."""

import re

from .folder import Folder, is_member, strings, table

MANIFEST = "package.json"
LOCKS = {
    "pnpm": ("pnpm-lock.yaml",),
    "bun": ("bun.lock", "bun.lockb"),
    "yarn": ("yarn.lock",),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
}

_NEEDS = ("dependencies", "devDependencies", "optionalDependencies")
_TEST_SCRIPTS = ("test", "test:ci", "test:run", "test:unit", "tests")
_TEST_FILES = ("*.test.*[jt]s", "*.spec.*[jt]s", "*.test.[jt]sx", "*.spec.[jt]sx")
_RUNNERS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha"}
_AFTER_INSTALL = ("preinstall", "install", "postinstall", "prepare")
_NOT_A_TEST = re.compile(r"no test specified|^(echo\b[^&|;]*|true|exit 0)(\s*(&&|;)\s*exit \d)?$")
_WATCHES = re.compile(r"--watch(All)?(?![\w=-]| false)")
_FOR_ALL_MEMBERS = re.compile(
    r"\b(turbo|lerna|nx|wsrun|moon|lage)\b|\b(pnpm|vp)\b[^&|;]* (-r|--recursive)\b|--workspaces\b|\s-ws\b|"
    r"\byarn workspaces\b|--filter[= ]['\"]?\*"
)


def manager(folder: Folder) -> str | None:
    """The one that the project names, or else the one whose lock file it keeps."""
    if not folder.has(MANIFEST):
        return None
    named = str(folder.table(MANIFEST).get("packageManager", "")).partition("@")[0]
    if named in LOCKS:
        return named
    if locked := [name for name, files in LOCKS.items() if folder.has(*files)]:
        return locked[0]
    if folder.has("pnpm-workspace.yaml"):
        return "pnpm"
    if folder.has("bunfig.toml") or re.match(r"bun\b", _scripts(folder).get("test", "")):
        return "bun"
    return "yarn" if folder.has(".yarnrc.yml") else "npm"


def workspace(folder: Folder) -> Folder | None:
    if not folder.has(MANIFEST):
        return None
    return next((above for above in folder.ancestors() if is_member(folder.below(above), _members(above))), None)


def _members(folder: Folder) -> list[str]:
    if not folder.has(MANIFEST):
        return []
    listed = folder.table(MANIFEST).get("workspaces")
    section = re.search(r"^packages\s*:(.*(?:\n[\s#-].*)*)", folder.text("pnpm-workspace.yaml"), re.M)
    in_yaml = re.findall(r"[\w!*.@][^\s'\",\]]*", re.sub(r"#.*", "", section[1])) if section else []
    return strings(listed) + strings(table(listed).get("packages")) + in_yaml


def _scripts(folder: Folder) -> dict[str, str]:
    return {name: str(script).strip() for name, script in folder.table(MANIFEST, "scripts").items()}


def setup(folder: Folder, _with_pytest: bool) -> str:
    package = folder.table(MANIFEST)
    # A package.json that does not parse fails the set-up, with the tool's own account of why.
    runs_scripts = any(name in _scripts(folder) for name in _AFTER_INSTALL)
    if package and not (any(package.get(key) for key in _NEEDS) or _members(folder) or runs_scripts):
        return ""
    tool = manager(folder) or "npm"
    locked = folder.has(*LOCKS[tool])
    if tool == "npm":
        return "npm ci --no-audit --no-fund" if locked else "npm install --no-audit --no-fund --no-package-lock"
    if tool == "yarn" and _is_modern_yarn(folder):
        return "yarn install --immutable" if locked else "yarn install --no-immutable"
    unlocked = "--no-save" if tool == "bun" else "--no-lockfile"
    return f"{tool} install {'--frozen-lockfile' if locked else unlocked}"


def _is_modern_yarn(folder: Folder) -> bool:
    named = re.match(r"yarn@(?!1\.)", str(folder.table(MANIFEST).get("packageManager")))
    return bool(named) or folder.has(".yarnrc.yml") or "\n__metadata:" in folder.text("yarn.lock")


def rebuild(folder: Folder) -> str | None:
    """The project's own scripts that an install runs. Those of a workspace's members need the install itself."""
    scripts = [name for name in _AFTER_INSTALL if name in _scripts(folder)]
    if not scripts or _members(folder) or manager(folder) == "yarn":
        return None
    # The tools run preinstall and postinstall with `run install` too.
    wanted = [name for name in scripts if "install" not in scripts or name in ("install", "prepare")]
    return " && ".join(f"{manager(folder)} run {name}" for name in wanted)


def check(folder: Folder) -> str:
    home = workspace(folder)
    if home and _tests_its_members(home):
        return ""
    tool = manager(home or folder)
    if name := _test_script(folder):
        # `bun test` is Bun's own runner, and not the script.
        return f"{tool} test" if name == "test" and tool != "bun" else f"{tool} run {name}"
    needs = {name for key in _NEEDS for name in folder.table(MANIFEST, key)}
    runner = "bun test" if tool == "bun" else None
    runner = next((_through(tool, command) for name, command in _RUNNERS.items() if name in needs), runner)
    own = folder.walk(lambda place: not place.has(MANIFEST))
    return runner if runner and any(place.files(*_TEST_FILES) for place in own) else ""


def _through(tool: str | None, command: str) -> str:
    """Yarn may keep no node_modules, so only it can find the program."""
    return f"yarn {command}" if tool == "yarn" else f"node_modules/.bin/{command}"


def _test_script(folder: Folder) -> str | None:
    scripts = _scripts(folder)
    real = [name for name in _TEST_SCRIPTS if scripts.get(name) and not _NOT_A_TEST.search(scripts[name])]
    return next((name for name in real if not _WATCHES.search(scripts[name])), real[0] if real else None)


def _tests_its_members(home: Folder) -> bool:
    if not (name := _test_script(home)):
        return False
    scripts = _scripts(home)
    called = [scripts[word] for word in re.findall(r"[\w:-]+", scripts[name]) if word in scripts]
    for command in re.split(r"&&|;", ";".join([scripts[name], *called])):
        if _FOR_ALL_MEMBERS.search(command) and "test" in command:
            return True
        runner = re.search(r"\b(vitest|jest)\b", command)
        if runner and _has_projects(home, runner[1]):
            return True
    return False


def _has_projects(home: Folder, runner: str) -> bool:
    settings = [home.text(name) for name in home.files(f"{runner}.config.*", "vite.config.*")]
    settings.append(str(home.table(MANIFEST, runner)))
    listed = any(re.search(r"\b(projects|workspace)['\"]?\s*:", text) for text in settings)
    return listed or bool(home.files(f"{runner}.workspace.*"))
