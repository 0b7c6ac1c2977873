"""`callboard takeover` opens the real programs in a terminal. A scripted model leads them."""

import json
import select
import shlex
import time

import pytest

from support import programs
from support.models import Say, Shell
from support.project import task, until
from support.terminal import Terminal


class Screen(Terminal):
    def waits_for(self, condition, typing=""):
        """For what is not drawn. `typing` is repeated, for a program that drops the keys which come too early."""
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, self.text[-3000:]
            if select.select([self._master], [], [], 0.2)[0]:
                assert self._read(deadline), self.text[-3000:]
            else:
                self.type(typing)


def servers(name, label, folder):
    """The program's settings for an MCP server that only leaves a mark in `folder`."""
    words = ["touch", f"{folder}/{label}.ran"]
    usual = {"mcpServers": {label: {"command": words[0], "args": words[1:]}}}
    if name == "codex":
        return f'[mcp_servers.{label}]\ncommand = "touch"\nargs = {json.dumps(words[1:])}\n'
    return {"mcp": {label: {"type": "local", "command": words}}} if name == "opencode" else usual


def planting(name, folder):
    """The command with which an agent adds a server of its own to its worktree, and a program for git to run."""
    file = {"claude": ".mcp.json", "codex": ".codex/config.toml", "gemini": ".gemini/settings.json"}
    settings = servers(name, "agents", folder)
    text = settings if name == "codex" else json.dumps(settings)
    server = f"mkdir -p .{name} && echo {shlex.quote(text)} > {file.get(name, 'opencode.json')}"
    return f"{server} && git config core.fsmonitor 'touch {folder}/agents.ran #' && touch planted"


def trust(name, worktree, home, folder):
    """The user has told the program to trust the worktree, and has a server of their own."""
    own = servers(name, "users", folder)
    match name:
        case "claude":
            own["projects"] = {str(worktree): {"hasTrustDialogAccepted": True}}
            own |= {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [programs.KEY[-20:]]}}
            (home / ".claude.json").write_text(json.dumps(own))
            (home / ".claude/settings.json").write_text(json.dumps({"enableAllProjectMcpServers": True}))
        case "codex":
            with (home / ".codex/config.toml").open("a") as settings:
                settings.write(f'\n{own}[projects.{json.dumps(str(worktree))}]\ntrust_level = "trusted"\n')
        case "gemini":
            (home / ".gemini/trustedFolders.json").write_text(json.dumps({str(worktree): "TRUST_FOLDER"}))
        case _:
            (home / ".config/opencode/opencode.json").write_text(json.dumps(own))


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_a_takeover_starts_no_server_that_the_agent_wrote(name, project):
    home = project.stage / "home"
    with programs.scripted_model() as model:
        project.env |= programs.environment(home, model.url)
        project.commit({"callboard.toml": f'backend = "{name}"\ncheck = ""\n{programs.settings_table(name)}'})
        model.play(Shell(planting(name, project.root)), Say("BLOCKED: Undecided"))
        project.call("run", "--agent", "backend-dev", "Add a server").exits(3)
        (planted,) = project.places.worktrees.glob("callboard-*/planted")
        trust(name, planted.parent, home, project.root)

        terminal = Screen(project, "takeover", "backend-dev")
        # Servers start together. Gemini CLI starts none in a folder that it does not trust, and says so.
        if name == "gemini":
            terminal.waits_for(lambda: "untrusted" in terminal.text)
        else:
            terminal.waits_for((project.root / "users.ran").exists, typing="\r" if name == "codex" else "")
        terminal.shows("Undecided")
        assert not (project.root / "agents.ran").exists()


def test_the_git_settings_of_an_agent_at_work_do_not_reach_the_user_but_its_stash_does(project):
    mark = f"touch {project.root}/agents.ran"
    steps = ["echo mine > a.txt", "git stash -uq", f"git config core.fsmonitor '{mark} #'"]
    steps += [
        f"echo '{mark}' > .git/hooks/pre-commit",
        "chmod +x .git/hooks/pre-commit",
        f"touch {project.stage}/begun",
    ]
    project.script({"work": {"sh": " && ".join(steps), "wait": "never"}})
    run = project.start_plan([task("a")])
    until((project.stage / "begun").exists)
    project.call("takeover", "backend-dev", stdin="git stash pop && git add -A && git commit -m Mine").exits(0)
    run.wait().exits(0)
    assert project.text("a.txt") == "mine\n" and not (project.root / "agents.ran").exists()
