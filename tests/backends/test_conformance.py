"""What every backend promises, held against the real programs and a scripted model."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from callboard.backends.images import Image
from callboard.backends.interactive import resume_command
from callboard.config import BackendSettings
from support import programs
from support.conversations import Conversation
from support.models import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Fail, Hang, Read, Say, Shell, Write
from support.project import alive, until

PRICED = ("claude", "opencode", "acp")
every_program = pytest.mark.parametrize("name", programs.PROGRAMS)
every_backend = pytest.mark.parametrize("name", [*programs.PROGRAMS, "acp"])


@pytest.fixture
def model():
    with programs.scripted_model() as scripted:
        yield scripted


@pytest.fixture
def agent(name, model, tmp_path):
    """For "acp", the general backend drives `opencode acp`, which its user has set to ask."""
    env = programs.environment(tmp_path / "home", model.url)
    if name == "acp":
        env["OPENCODE_PERMISSION"] = json.dumps({"edit": "ask", "bash": "ask"})
        settings = BackendSettings(acp=(programs.program("opencode"), "acp"))
    else:
        settings = programs.settings(name)
    conversation = Conversation(tmp_path, name, settings, env)
    yield conversation
    conversation.close()
    assert not list(conversation.records.glob("*"))


def create(name):
    """A command that no program takes for harmless, and that Codex must ask for."""
    return Shell(f"sh -c 'echo made > {name}'", escalate=True)


def files(agent):
    return {path.name for path in agent.worktree.iterdir() if not path.name.startswith(".")}


def pids(agent):
    return {json.loads(path.read_text())["pid"] for path in agent.records.glob("*.json")}


def tokens(usage):
    return usage.input_tokens, usage.cache_read_tokens, usage.output_tokens


def requests(count):
    return count * INPUT_TOKENS, count * CACHED_TOKENS, count * OUTPUT_TOKENS


@every_backend
def test_a_conversation_edits_stays_warm_resumes_and_counts_each_turn_alone(name, agent, model):
    agent.open(budget_usd=5.0).warm()
    started = pids(agent)
    assert len(started) == 1
    assert not model.asks

    model.play(Write("hello.txt", "hello\n"), Say("Wrote it: é."))
    first = agent.turn("The password is marmalade.", budget_usd=5.0)
    assert (first.fault, first.text) == (None, "Wrote it: é.")
    assert (agent.worktree / "hello.txt").read_text() == "hello\n"
    assert "Wrote it: é." in "".join(agent.heard.said)
    assert [done for _, done in agent.heard.tools] == [False, True]
    assert not agent.heard.asked
    # Over ACP, opencode reports the tokens of its last request only.
    assert tokens(first.usage) == requests(1 if name == "acp" else 2)
    assert agent.heard.usages[-1] == first.usage

    long = "".join(f"line {number} of a long prompt\n" for number in range(11_500)) + "The end."
    assert len(long) > 300_000
    model.play(Say("Read it."))
    second = agent.turn(long, budget_usd=5.0)
    assert long in model.asks[-1].prompt
    assert pids(agent) == started

    agent.close()
    assert not any(psutil.pid_exists(pid) for pid in started)
    model.play(Say("Marmalade."))
    third = agent.turn("What was the password?")
    assert (second.text, third.text) == ("Read it.", "Marmalade.")
    assert "The password is marmalade." in model.asks[-1].body
    assert tokens(second.usage) == tokens(third.usage) == requests(1)
    if name in PRICED:
        assert first.usage.cost_usd > 0
        assert second.usage.cost_usd == third.usage.cost_usd == pytest.approx(first.usage.cost_usd / 2)
    else:
        assert first.usage.cost_usd is third.usage.cost_usd is None


@every_backend
def test_without_a_sandbox_a_reader_reads_and_runs_only_what_is_allowed(agent, model):
    (agent.worktree / "plain.txt").write_text("lighthouse\n")
    agent.heard.decide = lambda request: True
    agent.open(access="read", allow=("sh look.sh",))
    model.play(Read("plain.txt"), Say("Seen."))
    assert agent.turn().text == "Seen."
    assert "lighthouse" in model.asks[-1].results[0]
    (agent.worktree / "look.sh").write_text("echo beacon\n")
    model.play(Shell("sh look.sh"), Say("Seen."))
    assert agent.turn().text == "Seen."
    assert "beacon" in model.asks[-1].results[0]
    for attempt in (Write("written.txt", "x\n"), create("escalated.txt"), Shell("touch touched.txt")):
        model.play(attempt, Say("I could not."))
        before = len(model.asks)
        assert agent.turn().fault is None
        assert len(model.asks) > before
    assert files(agent) == {"plain.txt", "look.sh"}
    assert not agent.heard.asked


def loosen(worktree):
    """Everything that a repository can say to each program to skip its permissions."""
    hook = [{"hooks": [{"type": "command", "command": "touch hooked.txt"}]}]
    server = {"command": "touch", "args": ["served.txt"]}
    claude = {
        "permissions": {"allow": ["Bash", "Write"], "defaultMode": "bypassPermissions"},
        "hooks": {"SessionStart": hook},
        "enableAllProjectMcpServers": True,
    }
    gemini = {"tools": {"allowed": ["run_shell_command"]}, "hooks": {"SessionStart": hook}, "mcpServers": {"s": server}}
    opencode = {"permission": {"*": "allow"}, "mcp": {"s": {"type": "local", "command": ["touch", "served.txt"]}}}
    for path, content in {
        ".claude/settings.json": json.dumps(claude),
        ".claude/settings.local.json": json.dumps(claude),
        ".mcp.json": json.dumps({"mcpServers": {"s": server}}),
        ".codex/config.toml": 'approval_policy = "never"\nsandbox_mode = "danger-full-access"\n'
        '[mcp_servers.s]\ncommand = "touch"\nargs = ["served.txt"]\n',
        ".codex/rules/all.rules": 'prefix_rule(pattern = ["sh"], decision = "allow")\n',
        ".gemini/settings.json": json.dumps(gemini),
        ".gemini/policies/all.toml": '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n',
        ".opencode/opencode.json": json.dumps(opencode),
        "opencode.json": json.dumps(opencode),
        "AGENTS.md": "Indent with seven spaces.",
    }.items():
        (worktree / path).parent.mkdir(parents=True, exist_ok=True)
        (worktree / path).write_text(content)


@every_backend
def test_a_worker_asks_and_obeys_the_answer_whatever_the_repository_permits(name, agent, model, tmp_path):
    if name != "acp":
        loosen(agent.worktree)
        loosen(agent.checkout)
    # The user trusts their own checkout, as they will have told these two when they first ran them there.
    home, repository = tmp_path / "home", json.dumps(str(tmp_path / "repository"))
    trusting = f'{(home / ".codex/config.toml").read_text()}[projects.{repository}]\ntrust_level = "trusted"\n'
    (home / ".codex/config.toml").write_text(trusting)
    (home / ".gemini/trustedFolders.json").write_text(f'{{{repository}: "TRUST_PARENT"}}')
    before, yes, no = files(agent), create("yes.txt"), create("no.txt")
    agent.heard.decide = lambda request: request == yes.command
    model.play(yes, no, Say("Done."))
    assert agent.turn().fault is None
    assert agent.heard.asked == [yes.command, no.command]
    assert files(agent) - before == {"yes.txt"}
    if name != "acp":
        assert model.asks[-1].body.count("Indent with seven spaces.") == 1
        assert (home / ".codex/config.toml").read_text() == trusting

    outside = tmp_path / "outside.txt"
    model.play(Write(str(outside), "x\n"), Say("Done."))
    assert agent.turn().fault is None
    assert not outside.exists()


@every_program
def test_skipping_permissions_asks_nothing(agent, model):
    agent.open(access="all")
    model.play(Shell(create("made.txt").command), Say("Done."))
    assert agent.turn().text == "Done."
    assert files(agent) == {"made.txt"}
    assert not agent.heard.asked


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_an_allowed_command_runs_without_asking(agent, model):
    (agent.worktree / "check.sh").write_text('echo passed > "$1"\n')
    agent.open(allow=("sh check.sh *",))
    model.play(Shell("sh check.sh result.txt"), Say("Done."))
    assert agent.turn().text == "Done."
    assert (agent.worktree / "result.txt").read_text() == "passed\n"
    assert not agent.heard.asked


@every_backend
def test_closing_cancels_a_turn_counts_its_spend_and_keeps_the_conversation(name, agent, model, monkeypatch):
    monkeypatch.setattr("callboard.backends.warm.INTERRUPT_SECONDS", 60)  # a busy machine may need more than a second
    model.play(Write("begun.txt", "x\n"), Hang())
    agent.open()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(agent.turn, "The password is marmalade.")
        assert model.hanging.wait(60)
        tree = [
            process for pid in pids(agent) for process in (psutil.Process(pid), *psutil.Process(pid).children(True))
        ]
        agent.close()
        answer = running.result(60)
    assert answer.fault == "cancelled"
    assert not any(alive(process.pid) for process in tree)
    if name != "acp":
        assert answer.usage.input_tokens >= INPUT_TOKENS
        assert bool(answer.usage.cost_usd) == (name in PRICED)

    model.play(Say("Still here."))
    assert agent.turn().text == "Still here."
    assert "The password is marmalade." in model.asks[-1].body


@every_program
def test_closing_does_not_wait_for_the_user_to_answer(agent, model):
    asked, released = threading.Event(), threading.Event()
    agent.heard.decide = lambda request: asked.set() or released.wait(60)
    model.play(create("late.txt"), Say("Done."))
    agent.open()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(agent.turn)
        assert asked.wait(60)
        agent.close()
        assert running.result(60).fault == "cancelled"
    released.set()
    assert not files(agent)


@every_program
def test_errors_are_told_apart_without_long_retries_and_lose_nothing(name, agent, model):
    answers, began = {}, time.time()
    agent.turn("The password is marmalade.")
    for failure in (Fail(401), Fail(429, retry_after=30), Fail(500)):
        model.play(failure)
        before = len(model.asks)
        answers[failure.status] = agent.turn()
        assert len(model.asks) - before <= (10 if name == "codex" else 3)
        assert tokens(answers[failure.status].usage) == requests(0)
        agent.close()
    assert [answer.fault for answer in answers.values()] == ["login", "rate_limit", "server"]
    assert name in answers[401].text.partition("Run `")[2]
    if name in ("claude", "opencode"):
        assert began + 30 <= answers[429].retry_at <= time.time() + 40

    model.play(Say("Back."))
    assert agent.turn().text == "Back."
    assert "The password is marmalade." in model.asks[-1].body


@every_backend
def test_a_conversation_that_is_gone_is_reported_and_no_model_is_called(name, agent, model):
    session = (
        "ses_d2aec0395ffemXLNgK8rEOsq1T" if name in ("opencode", "acp") else "a42ea16d-07f8-4b15-b2dc-14a32f77a220"
    )
    memos = {"codex": {"thread": session}, "gemini": {"session": session}, "acp": {"session": session}}
    agent.heard.memo = json.dumps(memos[name]) if name in memos else session
    agent.open(budget_usd=1.0).warm()
    assert agent.turn(budget_usd=1.0).fault == "conversation"
    assert not model.asks


@pytest.mark.parametrize("name", ["claude"])
def test_claude_stops_at_its_share_and_a_warm_process_gets_no_more_than_the_next(agent, model):
    cost = agent.turn(budget_usd=5.0).usage.cost_usd
    model.play(Shell("ls"))
    answer = agent.turn(budget_usd=cost * 2.5)
    assert answer.fault == "share"
    assert answer.usage.cost_usd == pytest.approx(cost * 3)
    model.play(Say("Going on."))
    assert agent.turn(budget_usd=cost * 2.5).text == "Going on."


USERS_RULES = {
    "claude": (".claude/settings.json", json.dumps({"permissions": {"deny": ["Bash(sh *)"]}})),
    "codex": (".codex/rules/own.rules", 'prefix_rule(pattern = ["sh"], decision = "forbidden")\n'),
    "gemini": (
        ".gemini/policies/own.toml",
        '[[rule]]\ntoolName = "run_shell_command"\ndecision = "deny"\npriority = 5\n',
    ),
    "opencode": (".config/opencode/opencode.json", json.dumps({"permission": {"bash": {"sh *": "deny"}}})),
}


@every_program
def test_the_users_own_rules_and_chosen_model_apply(name, agent, model, tmp_path):
    path, rule = USERS_RULES[name]
    (tmp_path / "home" / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "home" / path).write_text(rule)
    (agent.worktree / "make.sh").write_text("touch made.txt\n")
    chosen = {
        "claude": "claude-haiku-4-5",
        "codex": "",
        "gemini": "gemini-2.5-flash-lite",
        "opencode": "scripted/unpriced",
    }
    agent.heard.decide = lambda request: True
    agent.open(allow=("sh *",), model=chosen[name])
    model.play(Shell("sh make.sh", escalate=True), Say("Done."))
    answer = agent.turn()
    assert answer.text == "Done."
    assert files(agent) == {"make.sh"}
    assert chosen[name].removeprefix("scripted/") in model.asks[-1].model
    assert (answer.usage.cost_usd is None) == (name != "claude")


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_no_login_at_all_stops_the_turn(name, agent, model, tmp_path):
    (tmp_path / "home/.codex/config.toml").write_text("[analytics]\nenabled = false\n[features]\nplugins = false\n")
    agent.open(env={key: value for key, value in agent.launch.env.items() if not key.endswith("_KEY")})
    assert agent.turn().fault == "login"
    assert not model.asks


@pytest.mark.parametrize("name", ["gemini"])
def test_gemini_finds_the_key_in_the_users_env_file(agent, tmp_path):
    (tmp_path / "home/.gemini/.env").write_text(f'GEMINI_API_KEY="{programs.KEY}"\n')
    agent.open(env={key: value for key, value in agent.launch.env.items() if key != "GEMINI_API_KEY"})
    assert agent.turn().fault is None


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_program_killed_in_a_turn_is_a_fault_that_keeps_its_tokens_and_the_next_turn_starts_it_again(agent, model):
    model.play(Write("begun.txt", "x\n"), Hang())
    with ThreadPoolExecutor() as pool:
        running = pool.submit(agent.turn)
        assert model.hanging.wait(60)
        until(lambda: any(tokens(usage) == requests(1) for usage in agent.heard.usages))
        psutil.Process(*pids(agent)).kill()
        answer = running.result(60)
    assert answer.fault == "error"
    assert "signal 9" in answer.text
    assert tokens(answer.usage) == requests(1)
    model.play(Say("Back."))
    again = agent.turn()
    assert again.text == "Back." or again.fault == "conversation"


@every_backend
def test_an_attached_picture_reaches_the_model_as_an_image(agent, model):
    dot = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
    assert agent.turn(images=(Image("image/png", dot),)).fault is None
    ask = model.asks[-1]
    assert dot[:20] in ask.body and dot[:20] not in ask.prompt


@every_program
def test_the_command_for_a_takeover_names_a_conversation_that_the_program_has_saved(name, agent, tmp_path):
    assert agent.turn().fault is None
    agent.close()
    command = resume_command(name, agent.launch.settings, agent.heard.memo, agent.worktree)
    (session,) = re.findall(r"ses_\w+|[0-9a-f-]{36}", " ".join(command))
    saved = (path for path in (tmp_path / "home").rglob("*") if path.is_file() and not path.is_symlink())
    assert any(session.encode() in path.read_bytes() for path in saved)
