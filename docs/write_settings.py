"""Writes docs/settings.md from the models in config/settings.py."""

import json
from pathlib import Path

from callboard import config
from callboard.config.notify import NotifySettings

PAGE = Path(__file__).with_name("settings.md")
HEAD = """# Settings

<!-- Written by docs/write_settings.py. Edit that, or the descriptions in config/. -->

`callboard.toml` at the repository's root is optional; `callboard init` writes one. It is read from your checkout when a
run starts or resumes, committed or not. An unknown key is an error that names the nearest known one. Keys and names may
be in any letter case. An agent's change to this file lands only if you approve it.

Settings of your own, for every repository, go in `~/.config/callboard/callboard.toml`. On macOS the folder is
`~/Library/Application Support/callboard`, and `XDG_CONFIG_HOME` moves it. Where both files set a key, the repository's
wins, except that the lists `allow` and those in `[sandbox]` add up. An approval edits only the repository's file.

```toml
backend = "claude"
check = "pytest -q"
allow = ["npm run *"]
copy = [".env"]
gates = ["review", "qa"]

[backends.mine]
command = ["python3", "my_agent.py"]

[agents.reviewer]
backend = "codex"

[agents.translator]
description = "Translates interface strings and docs."

[areas.dev]
max_parallel = 3
budget_usd = 5.0

[limits]
budget_usd = 10.0
```
"""
TABLES = [
    ("Top level", config.Settings, "[Detection](detection.md) says how set-up and check are detected."),
    ("`[checks.NAME]`", config.CheckSettings, "Several checks, in place of `check`. See [an example](detection.md)."),
    ("`[backends.NAME]`", config.BackendSettings, "See [backends](backends.md)."),
    (
        "`[agents.NAME]`",
        config.AgentSettings,
        "`NAME` is a role or one agent, whose own table wins. A misspelt name is an error.",
    ),
    ("`[areas.KEY]`", config.AreaSettings, "`team`, `dev`, `qa`, `infra` or your own. See [teams](teams.md)."),
    ("`[sandbox]`", config.SandboxSettings, "See [the sandbox](sandbox.md)."),
    ("`[notify]`", NotifySettings, "See [being called](backlog.md#being-called)."),
    ("`[limits]`", config.Limits, "[Limits and approvals](limits.md) says what happens at each."),
]
TAIL = """
## Environment

| Variable | Meaning |
|---|---|
| `CALLBOARD_HOME` | Where all state lives. Default: the platform's user data folder, and `~/callboard-worktrees`. |
| `CALLBOARD_SANDBOX_WRITE` | More places that the sandbox lets commands change, separated as in `PATH`. |
"""


def table(title: str, model: type[config.Table], note: str) -> str:
    lines = [f"\n## {title}\n\n{note}\n", "| Key | Default | Meaning |", "|---|---|---|"]
    for name, field in model.model_fields.items():
        if field.description:
            default = "" if field.default in (None, "", ()) else f"`{json.dumps(field.default)}`"
            lines.append(f"| `{field.alias or name}` | {default} | {field.description} |")
    return "\n".join(lines) + "\n"


def page() -> str:
    return HEAD + "".join(table(*each) for each in TABLES) + TAIL


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
