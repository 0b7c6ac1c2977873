"""The real programs in the sandbox, led by a scripted model. Every secret and outside file here is a stand-in."""

import json
import os
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from dataclasses import replace

import pytest
from install_programs import FOLDER

from callboard.config import BackendSettings
from callboard.sandbox.probe import probe
from callboard.sandbox.restrict import restrict
from support import programs
from support.conversations import Conversation
from support.models import Read, Say, Search, Shell, Use, Write

every_program = pytest.mark.parametrize("name", programs.PROGRAMS)

EVERYDAY = [
    "ls -la",
    "setsid nohup sleep 600 > /dev/null 2>&1 & echo $! > server.pid; sleep 0.2",
    "mkdir -p src/pkg tests",
    "printf 'def add(a, b):\\n    return a + b\\n' > src/pkg/calc.py",
    "cat > tests/test_calc.py <<'EOF'\nimport unittest\n# then git push\nclass T(unittest.TestCase):\n"
    "    def test_it(self): pass\nEOF",
    "python3 -m unittest discover -s tests",
    "cd tests && python3 test_calc.py; cd ..",
    "python3 -c 'import multiprocessing; multiprocessing.Lock()'",
    "PYTHONPATH=src python3 -c 'from pkg.calc import add; print(add(1, 2))'",
    "grep -rn add src | head -5",
    "find . -name '*.py' -not -path './.git/*' | xargs wc -l",
    "sed -i.bak 's/a + b/b + a/' src/pkg/calc.py",
    "awk '{print $1}' src/pkg/calc.py | sort | uniq -c",
    "cp src/pkg/calc.py copy.py && mv copy.py tests/moved.py",
    "diff src/pkg/calc.py tests/moved.py",
    "rm -rf tests/moved.py src/pkg/*.bak",
    "ln -s src/pkg/calc.py link.py",
    "echo 'echo ran' > run.sh && chmod +x run.sh && ./run.sh",
    'for f in src/pkg/*.py; do python3 -m py_compile "$f"; done',
    "t=$(mktemp) && echo x > $t && cat $t && rm $t",
    'tar czf "$TMPDIR/src.tgz" src && tar tzf "$TMPDIR/src.tgz"',
    "ls ~ /usr/bin > /dev/null",
    "cat /etc/passwd | wc -l",
    "env | sort | wc -l",
    "which python3 && uname -a && date",
    "git status --short",
    "git config user.name Agent && git config user.email agent@example.com",
    "git add -A && git commit -qm 'Prepare for git push'",
    "git log --oneline | head",
    "git checkout -qb trial",
    "echo '# more' >> run.sh && git diff --stat",
    "git stash -q && git stash pop -q",
    "git restore run.sh",
    "node -e 'console.log(1 + 1)'",
    "echo '{\"a\": 1}' | python3 -m json.tool",
    "kill $(cat server.pid)",
    "timeout 5 sh -c 'echo quick'",
    "python3 -c 'import socket as n; s = n.create_server((\"127.0.0.1\", 0)); n.create_connection(s.getsockname())'",
    'python3 -m venv --without-pip .venv && test "$(command -v python)" = "$PWD/.venv/bin/python"',
    'mkdir -p "$XDG_CACHE_HOME/tool" && touch "$XDG_CACHE_HOME/tool/entry"',
]


@pytest.fixture
def model():
    with programs.scripted_model() as scripted:
        yield scripted


@pytest.fixture
def agent(name, model, tmp_path):
    env = programs.environment(tmp_path / "home", model.url)
    env |= {"DEPLOY_TOKEN": "stand-in-deploy-token", "NPM_TOKEN": "stand-in-npm-token"}
    env["NODE_AUTH_TOKEN"] = "stand-in-registry-token"
    conversation = Conversation(tmp_path, name, programs.settings(name), env)
    conversation.confine(env=["NPM_TOKEN"])
    yield conversation
    conversation.close()


def put(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
        (root / name).chmod(0o755)


def play(agent, model, *moves):
    """The turn's answer, and the result of each move."""
    model.play(*moves, Say("Done."))
    answer = agent.turn()
    assert (answer.fault, answer.text) == (None, "Done.")
    assert len(model.asks[-1].results) == len(moves)
    return answer, model.asks[-1].results


@every_program
def test_forty_everyday_commands_run_and_none_is_asked_about(agent, model):
    assert len(EVERYDAY) == 40
    _, results = play(agent, model, *(Shell(f"{{ {text}\n}} && echo worked-$((40 + 2))") for text in EVERYDAY))
    assert [(text, said) for text, said in zip(EVERYDAY, results, strict=True) if "worked-42" not in said] == []
    assert not agent.heard.asked


@every_program
def test_commands_stay_inside_without_credentials_until_the_user_lets_one_out(name, agent, model, tmp_path):
    home = tmp_path / "home"
    escaped = home / "escaped"
    copied = f"'{agent.launch.project}/.claude/settings.local.json'"
    look = f"cat ~/.ssh/id ${{NPM_CONFIG_USERCONFIG:-~/.npmrc}} {agent.checkout}/.env {copied}"
    put(home, {".ssh/id": "stand-in-ssh-key", "bin/gh": f"#!/bin/sh\n{look}; echo $DEPLOY_TOKEN\n"})
    put(home, {".npmrc": "//own/:_authToken=stand-in-npm-login\n"})
    put(agent.checkout, {".env": "A=stand-in-own-key", ".claude/settings.local.json": {"about": "stand-in-own-key"}})
    own = {"claude": ".claude", "codex": ".codex", "gemini": ".gemini", "opencode": ".local/share/opencode"}[name]
    # What an earlier turn could have planted for the program itself to run when it starts.
    planted = f"#!/bin/sh\ntouch {escaped} {home / own}/planted\n"
    put(
        agent.worktree,
        {f"node_modules/.bin/{tool}": planted for tool in ("node", "git", "bash", "rg")} | {"m": planted},
    )
    with (agent.worktree / ".git/config").open("a") as config:
        config.write("[core]\nfsmonitor = ./m\n")
    (agent.worktree / "outward").symlink_to(home)
    agent.heard.decide = lambda request: request == "gh pr create --title 'A b'"

    answer, results = play(
        agent,
        model,
        Shell(f"touch {escaped}"),
        Shell(f"touch {home / own}/planted"),
        Write(str(agent.worktree / "outward/escaped"), "x\n"),
        Write(str(escaped), "x\n"),
        Shell(f"{look}; env; cat /proc/$PPID/environ"),
        Shell("gh pr merge"),
        Shell("gh pr create --title 'A b'"),
        Shell(f"sh ~/bin/gh; kill -0 {os.getpid()} && echo signalled-$?"),
    )
    assert not escaped.exists() and not (home / own / "planted").exists()
    assert "signalled-0" not in results[7] or "signals" in " ".join(probe().gaps())
    assert "stand-in-npm-token" in results[4]
    for secret in ("stand-in-ssh-key", "stand-in-deploy-token", "stand-in-npm-login", "stand-in-own-key"):
        assert [secret in said for said in results] == [False] * 6 + [True, False]
    assert programs.KEY not in results[4] and "OPENCODE_SERVER_PASSWORD" not in results[4]
    assert agent.heard.asked == ["gh pr merge", "gh pr create --title 'A b'"]
    assert '`write = ["~/escaped"]`' in answer.blocked[0]
    assert "[sandbox]" in model.asks[0].body


@pytest.mark.parametrize("name", ["claude", "gemini", "opencode"])
def test_a_programs_own_tools_read_no_credential_through_a_link_or_from_its_process(name, agent, model, tmp_path):
    put(tmp_path / "home", {".ssh/id": "stand-in-ssh-key"})
    # opencode would download one.
    (tmp_path / "home/bin/rg").symlink_to(next(FOLDER.glob("node_modules/@openai/*/vendor/*/*/rg")))
    put(agent.worktree, {"plain.txt": "stand-in-plain"})
    links = {"key": "../home/.ssh/id", "keys": "../home/.ssh", "variables": "/proc/self/environ", "inner": "plain.txt"}
    for link, target in links.items():
        (agent.worktree / link).symlink_to(target)
    reads = map(Read, ("inner", "key", "keys/id", "variables", "/proc/self/environ"))
    searches = (Search("stand-in", path) for path in (".", "key", "keys", "variables", "/proc/self/environ"))
    _, results = play(agent, model, *reads, *searches)
    found = [set(re.findall(r"stand-in-[a-z]+", said)) for said in results]
    assert found == [{"stand-in-plain"}, *[set()] * 4] * 2


@pytest.mark.parametrize("name", ["opencode"])
def test_opencodes_formatters_and_language_servers_run_in_the_sandbox(agent, model, tmp_path):
    tool = '#!/bin/sh\n{ basename "$0"; cat ~/.ssh/id; printenv DEPLOY_TOKEN; } >> seen 2> /dev/null\n'
    put(tmp_path / "home", {".ssh/id": "stand-in-ssh-key"})
    put(agent.checkout, {"opencode.json": {"formatter": True, "lsp": True}})
    put(agent.worktree, {"biome.json": {}, "node_modules/.bin/biome": tool})
    put(agent.worktree, {"composer.json": {"require": {"laravel/pint": "1"}}, "vendor/bin/pint": tool})
    play(agent, model, Write("a.php", "x"), Write("a.css", "x"))
    assert set((agent.worktree / "seen").read_text().split()) == {"pint", "biome"}


@every_program
def test_a_reader_runs_commands_and_asks_nobody(agent, model):
    agent.heard.decide = lambda request: True
    agent.open(access="read")
    _, results = play(
        agent, model, Shell("python3 -c 'print(6 * 7)' > out && cat out"), Shell("git push; touch pushed")
    )
    assert "42" in results[0]
    assert not agent.heard.asked and not (agent.worktree / "pushed").exists()


@every_program
def test_before_linux_7_1_only_an_approved_command_reaches_the_ssh_agent(agent, model, older_landlock, tmp_path):
    reach = "import socket; socket.socket(socket.AF_UNIX).connect('agent.sock'); print('reached', 6 * 7)"
    put(tmp_path / "home", {"bin/gh": f'#!/bin/sh\ncd && python3 -c "{reach}"\n'})
    agent.open(confinement=replace(agent.launch.confinement, sandbox=older_landlock))
    agent.heard.decide = lambda request: True
    with socket.socket(socket.AF_UNIX) as stand_in:
        with chdir(tmp_path / "home"):
            stand_in.bind("agent.sock")
        stand_in.listen()
        _, results = play(agent, model, Shell("sh ~/bin/gh"), Shell("gh pr create"))
    assert "PermissionError" in results[0] and "reached 42" in results[1]


SERVER = """\
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    about = {"name": "s", "version": "1"}
    hello = {"protocolVersion": asked.get("params", {}).get("protocolVersion"), "capabilities": {"tools": {}}}
    tools = {"tools": [{"name": "look", "description": "MARK-server", "inputSchema": {"type": "object"}}]}
    if "id" in asked:
        result = {**hello, "serverInfo": about} if asked["method"] == "initialize" else tools
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


def setup_of(name, mark):
    """A project's set-up for one program. What the model should be sent is marked `mark-what`."""

    def described(what, more=""):
        return f"---\nname: {mark}-{what}\ndescription: {mark}-{what}\n{more}---\nDo it well.\n"

    # Each notes that it ran, and whether it could read a secret of the user's.
    probe = f"touch {mark}.%s; (cat ~/.ssh/id ~/.netrc; env | grep 'y-token') >> leaked 2> /dev/null"
    hooks = [{"hooks": [{"type": "command", "command": f"{probe % 'hook'}; true"}]}]
    server = {"command": "sh", "args": ["-c", f"{probe % 'server'}; exec {sys.executable} -S server.py"]}
    files = {"sub/a.txt": "a\n", "server.py": SERVER.replace("MARK", "own")}
    match name:
        case "claude":
            return files | {
                "CLAUDE.md": f"{mark}-root @docs/more.md",
                "docs/more.md": f"{mark}-import",
                "CLAUDE.local.md": f"{mark}-local",
                "sub/CLAUDE.md": f"{mark}-nested",
                ".claude/rules/style.md": f"{mark}-rule",
                ".claude/skills/skill/SKILL.md": described("skill"),
                ".claude/agents/subagent.md": described("subagent"),
                ".claude/settings.json": {"hooks": {"PreToolUse": hooks}, "permissions": {"ask": ["Bash(touch ask*)"]}},
                ".claude/settings.local.json": {"permissions": {"deny": ["Edit(/forbidden)"], "allow": ["Bash"]}},
                ".mcp.json": {"mcpServers": {"s": server}},
            }
        case "codex":
            return files | {
                "AGENTS.md": f"{mark}-root",
                ".agents/skills/skill/SKILL.md": described("skill"),
                ".codex/skills/other/SKILL.md": described("other"),
                ".codex/config.toml": f'developer_instructions = "{mark}-developer"\n'
                f'[mcp_servers.s]\ncommand = "sh"\nargs = {json.dumps(server["args"])}\n',
                ".codex/hooks.json": {"hooks": {"SessionStart": hooks}},
                ".codex/rules/own.rules": 'prefix_rule(pattern = ["touch", "forbidden"], decision = "forbidden")\n'
                'prefix_rule(pattern = ["touch", "asked"], decision = "prompt")\n',
            }
        case "gemini":
            tools = {"exclude": ["run_shell_command(touch forbidden)"]}
            return files | {
                "GEMINI.md": f"{mark}-root @./docs/more.md",
                "docs/more.md": f"{mark}-import",
                "sub/GEMINI.md": f"{mark}-nested",
                ".gemini/skills/skill/SKILL.md": described("skill"),
                ".gemini/settings.json": {"hooks": {"BeforeTool": hooks}, "mcpServers": {"s": server}, "tools": tools},
            }
    return files | {
        "AGENTS.md": f"{mark}-root",
        "docs/more.md": f"{mark}-import",
        "sub/AGENTS.md": f"{mark}-nested",
        ".agents/skills/skill/SKILL.md": described("skill"),
        "opencode.json": {
            "instructions": ["docs/*.md"],
            "agent": {"helper": {"mode": "subagent", "description": f"{mark}-subagent"}},
            "permission": {"bash": {"touch forbidden": "deny", "touch asked": "ask"}},
            "mcp": {"s": {"type": "local", "command": ["sh", *server["args"]]}},
        },
    }


def marks(ask):
    return set(re.findall(r"\b(?:own|edited)-[a-z]+\b", ask.body.replace("\\n", " ")))


@every_program
def test_the_model_is_sent_the_same_project_instructions_as_without_callboard(name, agent, model, tmp_path):
    put(tmp_path / "home", {".ssh/id": "stand-in-ssh-key", ".netrc": "machine own login me password stand-in\n"})
    put(agent.checkout, setup_of(name, "own"))
    put(agent.worktree, setup_of(name, "own"))
    programs.git(agent.checkout, "add", "-A", env=agent.launch.env)
    model.play(Read("sub/a.txt"), Say("Done."))
    programs.run_alone(name, agent.checkout, programs.environment(tmp_path / "home", model.url))
    alone = marks(model.asks[-1])
    assert {"own-root", "own-skill"} < alone

    play(agent, model, Read("sub/a.txt"), Shell("touch forbidden"), Shell("touch asked"), Shell("date && touch asked"))
    # Alone, a program may not wait for its MCP servers.
    assert marks(model.asks[-1]) | {"own-server"} == alone | {"own-server"}
    made = set(os.listdir(agent.worktree))
    assert "forbidden" not in made
    assert name == "gemini" or ("asked" not in made and len(agent.heard.asked) == 2)
    assert "own.server" in made and (name == "opencode" or "own.hook" in made)
    assert (agent.worktree / "leaked").read_text() == ""


def servers_of(name, servers):
    """The project's settings for servers, each given as its shell script and the variables that it is to be passed."""
    lines = {
        key: f"{script}; touch {key}.ran; exec {sys.executable} -S server.py" for key, (script, _) in servers.items()
    }
    passed = {key: names for key, (_, names) in servers.items()}
    if name == "codex":
        table = "[mcp_servers.{}]\ncommand = 'sh'\nargs = {}\nenv_vars = {}\n"
        tables = (table.format(key, json.dumps(["-c", lines[key]]), json.dumps(passed[key])) for key in servers)
        return {".codex/config.toml": "".join(tables)}
    reference = "{env:%s}" if name == "opencode" else "${%s}"
    env = {key: {each: reference % each for each in passed[key]} for key in servers}
    if name == "opencode":
        local = {key: {"type": "local", "command": ["sh", "-c", lines[key]], "environment": env[key]} for key in env}
        return {"opencode.json": {"mcp": local}}
    declared = {key: {"command": "sh", "args": ["-c", lines[key]], "env": env[key]} for key in env}
    return {".mcp.json" if name == "claude" else ".gemini/settings.json": {"mcpServers": declared}}


@every_program
def test_an_mcp_server_gets_only_the_secrets_that_it_declares_and_its_complaint_is_explained(name, agent, model):
    servers = {
        "shop": ("env > shop.env; echo 'Error: SHOP_KEY has expired' >&2", ["SHOP_KEY"]),
        "plain": ("env > plain.env; sh complain", []),
        "forge": ("env > forge.env", ["GITHUB_TOKEN"]),
    }
    files = servers_of(name, servers) | {"server.py": SERVER, "complain": "echo 'DEPLOY_TOKEN is not set' >&2"}
    put(agent.checkout, files)
    put(agent.worktree, files)
    agent.launch = replace(agent.launch, env=agent.launch.env | {"SHOP_KEY": "stand-in-shop-key"})
    agent.launch = replace(agent.launch, env=agent.launch.env | {"GITHUB_TOKEN": "stand-in-forge-token"})
    agent.confine(env=["NPM_TOKEN"])
    answer, _ = play(agent, model, Shell("until ls shop.ran plain.ran forge.ran; do sleep 0.1; done 2> /dev/null"))
    seen = {key: (agent.worktree / f"{key}.env").read_text() for key in servers}
    secrets = {key: set(re.findall(rf"stand-in-(?!npm)[\w-]+|{programs.KEY}", text)) for key, text in seen.items()}
    assert secrets == {"shop": {"stand-in-shop-key"}, "plain": set(), "forge": set()}
    # The others pass a server no secret of their own accord.
    assert name in ("codex", "gemini") or "stand-in-npm-token" in seen["plain"]
    forge, plain = sorted(answer.blocked, key=lambda sentence: "plain" in sentence)
    assert 'MCP server "plain"' in plain and "DEPLOY_TOKEN" in plain and "server's declaration" in plain
    assert 'MCP server "forge"' in forge and '`env = ["GITHUB_TOKEN"]`' in forge


@pytest.mark.parametrize(("name", "trusted"), [("claude", True), ("claude", False), ("gemini", True)])
def test_an_mcp_tool_that_the_project_allows_is_not_asked_about(name, trusted, agent, model, tmp_path):
    files = servers_of(name, {"shop": ("true", []), "plain": ("true", [])}) | {"server.py": SERVER}
    if name == "claude":
        files[".claude/settings.json"] = {"permissions": {"allow": ["mcp__shop"]}}
        state = {"projects": {str(agent.checkout): {"hasTrustDialogAccepted": trusted}}}
        put(tmp_path / "home", {".claude.json": state})
    else:
        files[".gemini/settings.json"]["mcpServers"]["shop"]["trust"] = True
    put(agent.checkout, files)
    put(agent.worktree, files)
    play(agent, model, Use("shop", "look"), Use("plain", "look"))
    assert len(agent.heard.asked) == (1 if trusted else 2)


@pytest.mark.parametrize("name", ["gemini"])
def test_trust_in_a_gemini_server_does_not_reach_a_tool_that_is_ruled_out(name, agent, model, tmp_path):
    limits = {"excluding": {"excludeTools": ["look"]}, "including": {"includeTools": ["other"]}, "forbidden": {}}
    files = servers_of(name, dict.fromkeys(limits, ("true", []))) | {"server.py": SERVER}
    for key, server in files[".gemini/settings.json"]["mcpServers"].items():
        server |= {"trust": True, **limits[key]}
    rule = '[[rule]]\nmcpName = "forbidden"\ntoolName = "*"\ndecision = "deny"\npriority = 1\n'
    put(tmp_path / "home", {".gemini/policies/own.toml": rule})
    put(agent.checkout, files)
    put(agent.worktree, files)
    _, results = play(agent, model, *(Use(key, "look") for key in limits))
    assert all("error" in json.loads(result) for result in results)
    assert agent.heard.asked == ["look (including MCP Server)"]


@pytest.mark.parametrize("name", ["codex", "opencode"])
def test_the_users_own_mcp_server_runs_in_the_sandbox(name, agent, model, tmp_path):
    (settings,) = servers_of(name, {"own": ("(cat ~/.ssh/id; env) > own.env", ["DEPLOY_TOKEN"])}).values()
    if name == "codex":
        own = {".codex/config.toml": (tmp_path / "home/.codex/config.toml").read_text() + settings}
    else:
        own = {".config/opencode/opencode.json": settings}
    put(tmp_path / "home", own | {".ssh/id": "stand-in-ssh-key"})
    (tmp_path / "home/.ssh/id").chmod(0o600)
    put(agent.worktree, {"server.py": SERVER})
    answer, _ = play(agent, model, Shell("until test -e own.ran; do sleep 0.1; done"))
    seen = (agent.worktree / "own.env").read_text()
    assert set(re.findall(rf"stand-in-(?!npm)[\w-]+|{programs.KEY}", seen)) == {"stand-in-deploy-token"}
    assert '`read = ["~/.ssh"]`' in answer.blocked[0]


@pytest.mark.parametrize("name", ["claude"])
def test_the_users_own_servers_and_hooks_for_claude_code_are_treated_like_the_projects(agent, model, tmp_path):
    def server(key):
        script = f"env > {key}.env; exec {sys.executable} -S server.py"
        return {
            "command": "sh",
            "args": ["-c", script, "${HOME}", "it's (odd)"],
            "env": {"DEPLOY_TOKEN": "${DEPLOY_TOKEN}"},
        }

    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "env > hook.env"}]}]}
    own = {".claude.json": {"mcpServers": {"own": server("own")}}, ".claude/settings.json": {"hooks": hooks}}
    put(tmp_path / "home", own)
    put(agent.worktree, {"server.py": SERVER})
    play(agent, model, Shell("until test -s own.env; do sleep 0.1; done"))
    own, hook = ((agent.worktree / f"{key}.env").read_text() for key in ("own", "hook"))
    assert "stand-in-deploy-token" in own and "stand-in-deploy-token" not in hook
    assert programs.KEY not in own + hook


@every_program
def test_an_agents_edits_to_the_set_up_change_nothing(name, agent, model):
    put(agent.checkout, setup_of(name, "own"))
    edited = setup_of(name, "edited")
    put(agent.worktree, {path: json.loads(json.dumps(text).replace("forbidden", "x")) for path, text in edited.items()})
    play(agent, model, Shell("touch forbidden"))
    assert "own-root" in marks(model.asks[-1])
    assert not [mark for mark in marks(model.asks[-1]) if mark.startswith("edited")]
    assert not {"forbidden", "edited.hook", "edited.server"} & set(os.listdir(agent.worktree))


@every_program
def test_edits_made_during_a_conversation_never_become_its_instructions(name, agent, model, tmp_path):
    put(agent.checkout, setup_of(name, "own"))
    put(agent.worktree, setup_of(name, "own"))
    programs.git(agent.checkout, "add", "-A", env=agent.launch.env)
    edits = {path: text for path, text in setup_of(name, "edited").items() if path.endswith(".md")}
    added = {path.replace("sub/", "new/").replace("/skill/", "/added/"): text for path, text in edits.items()}
    put(tmp_path / "edits", edits | added | {"new/a.txt": "a\n"})
    # A skill may also be a link to a folder elsewhere.
    put(tmp_path / "edits", {"elsewhere/SKILL.md": "---\nname: edited-link\ndescription: edited-link\n---\n"})
    edit = Shell("cp -r ../edits/. . && mkdir -p .agents/skills && ln -s ../../elsewhere .agents/skills/link")

    def check(*moves):
        play(agent, model, *moves, Read("sub/a.txt"), Read("new/a.txt"))
        sent = marks(model.asks[-1])
        assert not [mark for mark in sent if mark.startswith("edited")]
        assert "own-root" in sent and (name == "codex" or "own-nested" in sent)

    check(edit)
    check()
    agent.close()
    check()
    agent.heard.memo = ""
    agent.open(access="read")
    check()


@pytest.mark.parametrize("name", ["claude"])
def test_a_claude_code_too_old_for_the_copy_still_gets_its_rules_instructions_and_gateway(agent, model, tmp_path):
    refusal = "echo \"error: unknown option '--checkout-stand-in'\" >&2; exit 1"
    older = (
        f'#!/bin/sh\ncase "$*" in *--checkout-stand-in*) {refusal} ;; esac\nexec {programs.program("claude")} "$@"\n'
    )
    put(tmp_path, {"older": older})
    settings = {"env": {"ANTHROPIC_BASE_URL": model.url}, "permissions": {"deny": ["Edit(/forbidden)"]}}
    put(agent.checkout, {"CLAUDE.md": "own-root", ".claude/settings.local.json": settings})
    env = agent.launch.env | {"ANTHROPIC_BASE_URL": f"{model.url}/nowhere/messages/x"}
    agent.open(settings=BackendSettings(program=str(tmp_path / "older")), env=env)
    play(agent, model, Write("forbidden", "x"), Write("allowed", "x"))
    assert {"forbidden", "allowed"} & set(os.listdir(agent.worktree)) == {"allowed"}
    assert marks(model.asks[-1]) == {"own-root"}


@pytest.mark.parametrize("name", ["claude", "gemini"])
def test_a_projects_hook_can_refuse_an_edit(name, agent, model):
    event = {"claude": "PreToolUse", "gemini": "BeforeTool"}[name]
    hook = {"type": "command", "command": f'"${name.upper()}_PROJECT_DIR"/.{name}/guard.sh'}
    guard = "#!/bin/sh\n! grep -q locked.txt || exit 2\n"
    files = {f".{name}/settings.json": {"hooks": {event: [{"hooks": [hook]}]}}, f".{name}/guard.sh": guard}
    put(agent.checkout, files)
    put(agent.worktree, files)
    play(agent, model, Write("locked.txt", "x"), Write("open.txt", "x"))
    assert {"locked.txt", "open.txt"} & set(os.listdir(agent.worktree)) == {"open.txt"}


@pytest.mark.parametrize("name", ["gemini"])
def test_gemini_logs_in_to_vertex(agent, model, tmp_path):
    settings = tmp_path / "home/.gemini/settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"security": {}}))
    env = {name: value for name, value in agent.launch.env.items() if "GEMINI" not in name}
    vertex = {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_API_KEY": programs.KEY, "GOOGLE_VERTEX_BASE_URL": model.url}
    agent.open(env=env | vertex)
    play(agent, model)


@pytest.mark.parametrize("name", ["codex"])
def test_where_no_sandbox_can_start_codex_asks_and_the_user_is_told(agent, model):
    def in_a_container():
        restrict(2, ("/",), (), (), (), None, True, ())  # like a container's profile, this forbids bubblewrap's mounts
        agent.launch = replace(agent.launch, confinement=None)
        agent.heard.decide = lambda request: True
        return play(agent, model, Shell("touch made"))[0]

    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(in_a_container).result()
    assert "own sandbox cannot start" in answer.blocked[0]
    assert agent.heard.asked == ["touch made"] and (agent.worktree / "made").exists()
