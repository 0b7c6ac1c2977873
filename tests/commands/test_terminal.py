"""At a terminal it shows the team at work, and asks instead of waiting."""

import json

import pytest

from support import programs
from support.models import Say, Shell
from support.project import FAIL, plans, task, until
from support.terminal import Terminal


def from_plan(project, *tasks, flags=(), **options):
    (project.stage / "plan.json").write_text(json.dumps(tasks))
    return Terminal(project, "run", "--plan", project.stage / "plan.json", *flags, **options)


def test_a_question_is_answered_and_the_plan_revised_and_approved(project):
    first = plans(task("a", why="it is an endpoint"), task("b", needs=["a"]))
    project.script({"plan": [{"say": "Which database?"}, first, plans(task("c"))]})
    terminal = Terminal(project, "run", "Build it")
    terminal.shows("Which database").shows("your answer").type("SQLitx\x7fe\r")
    for words in ("it is an endpoint", "after a", "Check", "2 agents at once", r"\$25.00", "Estimate"):
        terminal.shows(words)
    terminal.shows("Start this plan").type("only c please\r").shows("Write c.txt").shows("Start this plan")
    assert project.steps() == ["plan"] * 3
    text = terminal.type("y\r").exits(0)
    assert "Landed on main" in text and "unknown" in text and "$0.00" not in text
    assert "SQLite" in project.turns("plan")[1]["prompt"] and "only c please" in project.turns("plan")[2]["prompt"]
    assert "c.txt" in project.landed() and "a.txt" not in project.landed()


@pytest.mark.parametrize("answered", ["here", "elsewhere", "once it rests"])
def test_the_leads_question_is_asked_while_the_base_is_still_being_checked(project, answered):
    project.configure(check=f"until test -e {project.stage}/cue-go; do sleep 0.02; done")
    project.script({"plan": [{"say": "Which database?"}, plans(task("a"))]})
    terminal = Terminal(project, "run", "Build it").shows("Which database").shows("your answer")
    if answered == "once it rests":
        terminal.type("SQL").shows("SQL")
        project.cue()
        until(lambda: project.call("status", "--json").rows[0]["outcome"])
        terminal.type("ite\r")
    elif answered == "here":
        terminal.type("SQLite\r")
    else:
        project.call("say", "SQLite", "--detach").exits(0)
    terminal.shows("Start this plan").type("y\r").shows("started a")
    project.cue()
    assert "Landed" in terminal.exits(0) and "SQLite" in project.turns("plan")[1]["prompt"]


def test_the_plan_is_asked_about_while_the_base_is_still_being_checked(project):
    project.configure(check=f"until test -e {project.stage}/cue-go; do sleep 0.02; done")
    project.script({"plan": plans(task("a"))})
    terminal = Terminal(project, "run", "Build it").shows(r"until test[^(]*\(still\s+running")
    terminal.shows("Start this plan").type("y\r").shows("started a")
    project.cue()
    assert "Landed" in terminal.exits(0)


def test_keys_typed_ahead_approve_nothing_and_a_plan_can_be_left(project):
    project.script({"plan": plans(task("a")) | {"wait": "go"}})
    terminal = Terminal(project, "run", "Build it").shows("planning").type("y\r")
    project.cue()
    text = terminal.shows("Start this plan").type("n\r").exits(3)
    assert project.steps() == ["plan"] and f"callboard approve {project.pending('plan')[0].id}" in text
    Terminal(project, "resume", TERM="dumb").shows("Start this plan").type("yes\r").exits(0)
    assert "a.txt" in project.landed()


def test_more_agents_are_asked_for_while_work_goes_on(project):
    project.script({"work": {"wait": "go"}})
    terminal = from_plan(project, *map(task, "abc")).shows("Let 3 agents work at once")
    until(lambda: len(project.turns("work")) == 2)
    terminal.type("y\r").shows("started c")
    project.cue()
    terminal.exits(0)


def test_a_real_agents_permission_is_denied_once_and_then_allowed_for_always(project):
    moves = [Shell("sh -c 'echo x > no.txt'"), Shell("sh -c 'echo x > yes.txt'"), Say("Done.")]
    project.commit({"callboard.toml": f'backend = "claude"\ngates = []\n{programs.settings_table("claude")}'})
    with programs.scripted_model(lambda ask: moves[len(ask.results)]) as model:
        project.env |= programs.environment(project.stage / "home", model.url)
        terminal = Terminal(project, "run", "--agent", "devops", "Add a file", "--no-sandbox")
        terminal.shows(r"Allow this\?[^?]*no.txt").type("n\r")
        terminal.shows(r"Allow this\?[^?]*yes.txt").shows("always for this project").type("a\r").exits(0)
    assert "yes.txt" in project.landed() and "no.txt" not in project.landed()
    assert "yes.txt" in project.text("callboard.toml")


def test_the_live_view_shows_an_agents_latest_line_as_plain_text(project):
    project.script({"work": {"sh": r"printf '[red]busy[/x] \033]0;owned\007now\n' >&2", "wait": "go"}})
    terminal = (
        from_plan(project, task("a"), size=(20, 50)).shows(r"backend-dev +working a").shows(r"\[red\]busy\[/x\] now")
    )
    project.cue()
    terminal.exits(0)
    assert b"owned" not in terminal.raw


def test_a_spent_budget_and_a_file_in_the_way_are_asked_about(project):
    project.script({"work": {"usage": {"cost_usd": 1.0}}})
    project.write({"a.txt": "mine\n"})
    terminal = from_plan(project, task("a"), flags=["--budget", 0.5]).shows(r"Raise the budget\?").type("y\r")
    terminal.shows("a.txt").shows("Try again")
    (project.repo / "a.txt").unlink()
    assert "at least $1.00" in terminal.type("y\r").exits(0) and project.text("a.txt") == "a\n"


def test_a_protected_change_can_be_denied(project):
    project.script(
        {"work": {"sh": "echo '# mine' >> callboard.toml"}, "fix": {"sh": "sed -i.b '$d' callboard.toml; rm *.b"}}
    )
    from_plan(project, task("a")).shows("Allow this change").shows("callboard.toml").type("n\r").exits(0)
    assert "a.txt" in project.landed() and "# mine" not in project.text("callboard.toml")


def test_work_that_failed_review_is_asked_about_and_lands_on_a_yes(project):
    project.script({"review": FAIL, "fix": {"sh": "echo more >> a.txt"}})
    terminal = from_plan(project, task("a")).shows("Land work that did not pass").shows("Errors are swallowed")
    assert "+more" in project.call("diff", project.pending("accept")[0].id).exits(0).out
    turns = project.steps()
    assert "Landed" in terminal.type("y\r").exits(0) and "a.txt" in project.landed()
    assert project.steps() == [*turns, "validate"]


@pytest.mark.parametrize(("keys", "code", "landed", "left"), [("ny", 0, 1, 0), ("yl", 1, 0, 1)])
def test_a_failed_run_lands_what_is_accepted_and_spends_no_more(project, keys, code, landed, left):
    project.script({"review": FAIL, "fix": {"sh": "echo more >> $CALLBOARD_TASK.txt"}})
    terminal = from_plan(project, task("a"), task("b")).shows("Land work that did not pass")
    turns = project.steps()
    first, second = project.pending("accept")
    terminal.type(f"{keys[0]}\r").shows(f"diff {second.id}`").type(f"{keys[1]}\r").exits(code)
    assert project.steps() == turns and len(project.pending("accept")) == left
    assert f"{first.task}.txt" not in project.landed() and (f"{second.task}.txt" in project.landed()) == landed


def test_a_slow_set_up_is_shown_as_such(project):
    project.configure(f'setup = "until test -e {project.stage}/cue-go; do sleep 0.02; done"')
    terminal = from_plan(project, task("a")).shows("backend-dev +setting up")
    project.cue()
    terminal.exits(0)


def test_ctrl_c_stops_the_run_and_a_closed_terminal_does_not(project):
    project.script({"work": {"wait": "go"}})
    assert "Stopped" in from_plan(project, task("a")).shows("working").type("\x03").exits(130)
    Terminal(project, "resume").shows("working").hang_up()
    project.cue()
    assert project.call("events", "--follow", "--json").exits(0).rows[-1]["outcome"] == "landed"


def test_undo_shows_what_it_takes_back_and_asks(project):
    project.run_plan([task("a")]).exits(0)
    Terminal(project, "undo").shows("Write a.txt").shows("Undo it").type("\r").exits(1)
    assert "a.txt" in project.landed()
    Terminal(project, "undo").shows("Undo it").type("y\r").exits(0)
    assert "a.txt" not in project.landed()


def test_an_empty_folder_is_offered_git_init(project):
    (folder := project.stage / "empty").mkdir()
    Terminal(project, "run", "Build it", cwd=folder).shows("git init").type("n\r").exits(2)
    assert not list(folder.iterdir())
    Terminal(project, "init", cwd=folder).shows("git init").type("y\r").exits(0)
    assert (folder / ".git").is_dir() and (folder / "callboard.toml").exists()
