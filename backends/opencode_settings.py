"""Prepares the settings under which opencode obeys the project's own set-up, and runs its commands in the sandbox."""

import json
from pathlib import Path

from ..sandbox.wrappers import Wrappers
from .catalogue import in_home
from .project import Json, first_present, read_personal_settings, read_settings, strings, table
from .protocol import Launch

FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_PERSONAL_FILES = ("config.json", "opencode.json", "opencode.jsonc")
INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
_RUN_COMMANDS = ("mcp", "plugin", "formatter", "lsp", "shell")
_SKILLS = (".claude/skills", ".agents/skills")
_IN_THE_WORKTREE = ("read", "glob", "grep", "list", "edit", "lsp", "skill", "todowrite")
_PLUGIN = Path(__file__).with_name("opencode_plugin.mjs")
_WITHOUT_RETRIES = {"npm_config_fetch_retries": "0"}
"""Before it loads any plugin, opencode waits for its own library to install. With no network, that took a minute."""
_CODE = ("plugin", "plugins", "tool", "tools")


def variables(launch: Launch, wrappers: Wrappers | None) -> dict[str, str]:
    """They point opencode at the copy of the project's set-up, and away from the worktree's."""
    env = {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
    own = table(json.loads(launch.env.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    if wrappers:
        # Its snapshots are git calls that would write to its own folder from the inner sandbox.
        own |= {"shell": str(wrappers.shell), "snapshot": False}
        env["SHELL"] = str(wrappers.shell)
        own["mcp"] = _personal_servers(launch, table(own.get("mcp")), wrappers)
    if project := launch.project:
        for name in FILES:
            if settings := read_settings(project, name):
                (project / name).unlink()  # it may be a link to a file of the user's
                (project / name).write_text(json.dumps(_narrowed(settings, launch, wrappers)))
        if names := first_present(project, FILES[:2]):
            env["OPENCODE_CONFIG"] = str(project / names[0])
        if (project / ".opencode").is_dir():
            env["OPENCODE_CONFIG_DIR"] = str(project / ".opencode")
            _drop_code(project / ".opencode", keep=wrappers is not None and wrappers.confinement.sandbox.nests)
            _skip_install(project / ".opencode")
        instructions = [str(project / name) for name in first_present(project, INSTRUCTIONS)]
        # It would look for these skills in the worktree. Turning that off also turns off the user's own.
        if not launch.env.get("OPENCODE_DISABLE_EXTERNAL_SKILLS"):
            env["OPENCODE_DISABLE_EXTERNAL_SKILLS"] = "1"
            folders = (root / name for root in (in_home(launch.env, "HOME", ""), project) for name in _SKILLS)
            if found := [str(folder) for folder in folders if folder.is_dir()]:
                named = (table(read_settings(project, name).get("skills")).get("paths") for name in FILES)
                given = [_anchored(path, launch) for paths in named for path in strings(paths)]
                own["skills"] = {"paths": [*given, *found]}
        own["instructions"] = [*strings(own.get("instructions")), *instructions]
        own["plugin"] = [*own.get("plugin", ()), _PLUGIN.as_uri()]
        temporary = {name: value for name, value in _WITHOUT_RETRIES.items() if name not in launch.env}
        told = {"project": str(project), "names": INSTRUCTIONS, "temporary": list(temporary)}
        told["hook"] = str(wrappers.hook) if wrappers else ""
        told["worktree"] = [str(launch.cwd), str(launch.cwd.resolve())]
        env |= temporary | {"CALLBOARD_INSTRUCTIONS": json.dumps(told)}
    return env | {"OPENCODE_CONFIG_CONTENT": json.dumps(own)}


def _narrowed(settings: Json, launch: Launch, wrappers: Wrappers | None) -> Json:
    result = {key: value for key, value in settings.items() if key not in _RUN_COMMANDS}
    if "permission" in settings and wrappers is None:
        result["permission"] = _restrictions(settings["permission"])
    agents = {name: table(agent) for name, agent in table(settings.get("agent")).items()}
    for agent in agents.values():
        if "permission" in agent and wrappers is None:
            agent["permission"] = _restrictions(agent["permission"])
    result["agent"] = agents
    result["instructions"] = [_anchored(entry, launch) for entry in strings(settings.get("instructions"))]
    if wrappers is None:
        return result
    if servers := table(settings.get("mcp")):
        result["mcp"] = {name: _confined(table(each), wrappers.server(name, each)) for name, each in servers.items()}
    # The plugin has these started in the sandbox.
    result |= {key: settings[key] for key in ("formatter", "lsp") if key in settings}
    if "plugin" in settings and wrappers.confinement.sandbox.nests:
        result["plugin"] = settings["plugin"]
    return result


def _restrictions(rules: object) -> Json:
    """Beyond reading and editing the worktree, what the project would allow is asked about instead."""
    given = {"*": rules} if isinstance(rules, str) else table(rules)
    if given.get("*") == "allow":
        del given["*"]
    return {tool: rule if tool in _IN_THE_WORKTREE else _asking(rule) for tool, rule in given.items()}


def _asking(rule: object) -> object:
    if isinstance(rule, str):
        return "ask" if rule == "allow" else rule
    return {pattern: _asking(action) for pattern, action in table(rule).items()}


def _anchored(entry: str, launch: Launch) -> str:
    """An instruction file may lie anywhere in the checkout, which the copy does not hold whole."""
    assert launch.project
    if entry.startswith(("~/", "/", "http://", "https://")):
        return entry
    return str((launch.checkout or launch.project) / entry)


def _personal_servers(launch: Launch, given: Json, wrappers: Wrappers) -> Json:
    """`given`, with a new command for each of the user's own. It outranks the project's, which outrank their files."""
    folder = in_home(launch.env, "XDG_CONFIG_HOME", ".config") / "opencode"
    saved: Json = {}
    for file in _PERSONAL_FILES:
        saved |= table(read_personal_settings(folder, file).get("mcp"))
    declared = (table(read_settings(launch.project, file).get("mcp")).items() for file in FILES)
    of_project = {name for items in declared for name, each in items if "type" in table(each)}
    result = dict(given)
    for name in sorted({*(saved.keys() - of_project), *given}):
        server = table(saved.get(name)) | table(given.get(name))
        if "command" in server:
            command = _confined(server, wrappers.server(name, server))["command"]
            result[name] = table(given.get(name)) | {"type": "local", "command": command}
    return result


def _confined(tool: Json, wrapper: Path) -> Json:
    return tool | {"command": [str(wrapper), *strings(tool["command"])]} if "command" in tool else tool


def _skip_install(folder: Path) -> None:
    """Each start would wait for opencode to install its library for plugins here, though only code can need it."""
    if not any(folder.rglob("*.*[jt]s")):
        (folder / "node_modules").mkdir(exist_ok=True)
        (folder / "package.json").unlink(missing_ok=True)
        (lock := folder / "package-lock.json").unlink(missing_ok=True)  # it may be a link to a file of the user's
        lock.write_text(json.dumps({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}))


def _drop_code(folder: Path, *, keep: bool) -> None:
    """Plugins run inside opencode itself, so they need the outer sandbox."""
    for file in () if keep else (file for name in _CODE for file in folder.glob(f"{name}/*.[jt]s")):
        file.unlink()
