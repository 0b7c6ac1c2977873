"""The demo: scripted agents build a small real project through the real machinery."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ..errors import NO_GIT, BadInput, CallboardError
from ..terminal.output import field, paragraph, show
from .options import Json

SCRIPT = Path(__file__).with_name("demo.toml")
AGENT = Path(__file__).with_name("demo_agent.py")
NOTICE = (
    "The agents are scripted: no model is called and no key is needed. "
    "The rest is real: the hub, the worktrees, the check, the gates and the landing."
)


def demo(
    fast: Annotated[bool, Option("--fast", help="Leave out the pauses that make it watchable.")] = False,
    json: Json = False,
) -> None:
    """Watch scripted agents build a small project. Needs no key.

    It works in a temporary folder, with its own state, and touches nothing of yours.
    """
    import tempfile
    import tomllib

    from ..launch import local_launcher

    script = tomllib.loads(SCRIPT.read_text(encoding="utf-8"))
    folder = Path(tempfile.mkdtemp(prefix="callboard-demo-")).resolve()
    repo = folder / "fairshare"
    env = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "CALLBOARD_"))}
    env |= {"CALLBOARD_HOME": str(folder / "state"), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    _make_repository(repo, {**script["start"], "callboard.toml": _settings(0 if fast else 1)}, env)
    launcher = local_launcher(repo, env)
    launcher.ensure_hub()
    show([[("Callboard demo", "bold")], *paragraph(NOTICE, "yellow"), []], sys.stderr if json else None)

    from ..client import Client
    from ..terminal.follow import Follower

    with Client(env=env, launcher=launcher) as client:
        follower = Follower(client, {"yes": True}, json=json, asks=False, advises=False)
        code = follower.follow(lambda client: client.run(script["request"], yes=True))
    if code == 0 and not json:
        words: list[str] = script["example"]
        ran = subprocess.run([sys.executable, "-B", *words], cwd=repo, env=env, capture_output=True, text=True)
        show([[], [("  $ ", "dim"), (shlex.join(["python3", *words]), "bold")]])
        show(paragraph(ran.stdout + ran.stderr, lead=["  "]))
    ending = [
        [],
        *field("Result", str(repo)),
        *field("Next", 'in a repository of yours: callboard run "what you want"'),
    ]
    show(ending, sys.stderr if json else None)
    raise Exit(code)


def _settings(pace: float) -> str:
    import json

    check = json.dumps(f"{shlex.quote(sys.executable)} -B -m unittest -q", ensure_ascii=False)
    command = json.dumps([sys.executable, "-I", "-B", str(AGENT), str(pace)], ensure_ascii=False)
    return f'backend = "scripted"\nsetup = ""\ncheck = {check}\n\n[backends.scripted]\ncommand = {command}\n'


def _make_repository(repo: Path, files: dict[str, str], env: dict[str, str]) -> None:
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text, encoding="utf-8")
    for command in (
        ["init", "--quiet", "--initial-branch=main"],
        ["config", "user.name", "Callboard demo"],
        ["config", "user.email", "demo@localhost"],
        ["add", "--all"],
        ["commit", "--quiet", "--message=Start fairshare"],
    ):
        try:
            subprocess.run(["git", *command], cwd=repo, env=env, check=True, capture_output=True, text=True)
        except FileNotFoundError:
            raise BadInput(NO_GIT) from None
        except subprocess.CalledProcessError as error:
            raise CallboardError(
                f"git {command[0]} failed: {error.stderr.strip()} Callboard needs git 2.38+."
            ) from None
