"""Whole runs in real Chromium, with scripted agents."""

import re

from playwright.sync_api import expect

from support.console import button, confirm, dialog, long_markdown, need, open_tab, outcome, panel, say
from support.project import FAIL, PASS, plans, task, until

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script><b id="loud">loud</b>'
SOLO = "Add a REST API endpoint for orders to the backend server"
PASTE_A_PICTURE = """(field) => {
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File([new Uint8Array([137, 80, 0, 255])], "image.png", { type: "image/png" }));
  field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
}"""


def node(page, id):
    return panel(page, "Tasks").locator(f'[data-key="{id}"]')


def test_from_a_request_through_an_edited_plan_to_merge_and_undo(project, page):
    tasks = [task("api", why="it serves HTTP"), task("db"), task("extra"), task("docs", needs=["api"])]
    project.configure("start_ahead = false")
    project.script(
        {
            "plan": [
                {"say": f"Which database?\n\n{long_markdown('The options')}"},
                plans(task("api"), text="One task."),
                plans(*tasks, text=long_markdown("Four tasks")),
            ],
            "work": {"wait": "go", "usage": {"cost_usd": 0.25}},
            "review:api": [{"say": "VERDICT: FAIL\n1. Errors are swallowed in `handler`."}, PASS],
            "fix": {"write": {"api.txt": "mended\n"}},
            "validate": {"say": long_markdown("All is there")},
        }
    )
    before = project.head()
    page.get_by_label("Request").fill("Build a shop")
    page.get_by_role("switch", name="Hold the merge").click()
    open_tab(page, "History")
    open_tab(page, "Team")
    button(page, "Start run").click()
    expect(panel(page, "Question").get_by_role("heading", name="The options")).to_be_visible()
    expect(panel(page, "Chat").get_by_role("table")).to_have_count(8)
    expect(page).to_have_title("(1) Build a shop · repo · Callboard")
    button(page, "Answer").click()
    expect(page.get_by_label("Prompt")).to_be_focused()
    say(page, "SQLite")

    plan = panel(page, "Plan")
    expect(plan).to_contain_text("One task.")
    say(page, "Split it up")
    expect(plan).to_contain_text("why: it serves HTTP")
    assert "Split it up" in project.turns("plan")[-1]["prompt"]
    expect(plan.get_by_role("link", name="guide").first).to_have_attribute("href", "https://example.com/guide")
    for place in (plan.get_by_role("heading").first, panel(page, "Nodes")):
        place.scroll_into_view_if_needed()
        expect(button(page, "Approve plan")).to_be_in_viewport(ratio=1)

    button(page, "Edit tasks").click()
    button(page.get_by_role("group", name="Task 3"), "Remove").click()
    page.get_by_role("group", name="Task 2").get_by_label("What to do").fill("Use one table")
    button(page, "Add a task").click()
    added = page.get_by_role("group", name="Task 4")
    for label, text in {"Id": "page", "Agent": "no-such-role", "What to do": "List the orders"}.items():
        added.get_by_role("combobox" if label == "Agent" else "textbox", name=label, exact=True).fill(text)
    confirm(page, "Approve edited plan")
    expect(page.locator(".notice.bad")).to_contain_text("no-such-role")
    added.get_by_label("Agent").fill("frontend-dev")
    confirm(page, "Approve edited plan")

    expect(page.locator(".chip.working")).to_have_count(2)
    button(need(page, "parallelize"), "Approve").click()
    expect(page.locator(".chip.working")).to_have_count(3)
    assert page.evaluate("document.activeElement !== document.body")
    expect(node(page, "docs")).to_contain_text("pending")
    project.cue()

    expect(outcome(page)).to_have_text("ready")
    assert {turn["task"] for turn in project.turns("work")} == {"api", "db", "docs", "page"}
    assert "Use one table" in project.turns("work", "db")[0]["prompt"]
    expect(panel(page, "Summary").get_by_role("heading", name="All is there")).to_be_visible()
    expect(panel(page, "Verdicts").locator("code")).to_have_text("handler")
    expect(panel(page, "Timeline").locator(".bar:not(.chore)")).to_have_count(len(project.turns()))
    expect(panel(page, "Timeline").get_by_role("img", name="check").first).to_be_visible()
    expect(page.get_by_role("list", name="Where the time went")).to_contain_text("models")
    expect(panel(page, "Spend")).to_contain_text("at least $1.00 / $25.00")
    assert project.head() == before

    button(page, "Merge").click()
    confirm(page, "Merge 4 commits into main")
    expect(outcome(page)).to_have_text("landed")
    assert project.text("api.txt") == "mended\n"

    button(page, "Undo").click()
    expect(dialog(page).locator(".commit")).to_have_count(4)
    expect(dialog(page).locator(".commit").first).to_contain_text(project.head()[:8])
    confirm(page, "Undo 4 commits")
    expect(outcome(page)).to_have_text("undone")
    expect(button(page, "Undo")).to_have_count(0)
    assert project.git("diff", before) == ""


def test_a_task_after_a_stop_a_landing_or_a_switch_is_a_new_run_on_the_branch_of_today(project, page):
    client = project.client()
    client.hire("patch", "backend-dev")
    project.script({"work~First": {"write": {"first.txt": "1"}, "wait": "never"}})
    say(page, "@patch First")
    until(project.turns)
    button(page, "Stop").click()
    expect(outcome(page)).to_have_text("stopped")

    project.script({"work~Third": {"sh": "echo 3 > third.txt"}})
    say(page, "@patch Second")
    expect(panel(page, "Run")).to_contain_text("Second")
    expect(outcome(page)).to_have_text("landed")
    assert "first.txt" not in project.landed()

    project.git("switch", "-qc", "today")
    open_tab(page, "Agents")
    button(page, "Give a task").click()
    expect(page.get_by_label("Request")).to_be_focused()
    expect(page.locator(".folder")).to_contain_text("on today")
    page.get_by_label("Request").fill("Third")
    button(page, "Start run").click()
    expect(panel(page, "Run")).to_contain_text("into today")
    expect(outcome(page)).to_have_text("landed")
    assert (project.repo / "third.txt").exists() and "third.txt" not in project.landed()
    assert [line.outcome for line in client.history()] == ["landed", "landed", "stopped"]

    button(page, "Ask for changes").click()
    say(page, "Make it shorter")
    until(lambda: "Make it shorter" in project.turns()[-1]["prompt"])
    assert len(client.history()) == 3


def test_a_blocked_agent_is_answered_with_a_file_and_a_pasted_screenshot(project, page, tmp_path):
    (tmp_path / "spec.md").write_text("The spec")
    digest = "cat $(find . -name spec.md) > spec.txt; od -An -tu1 $(find . -name image.png) | xargs > picture.txt"
    project.script({"work": {"write": {}, "say": "BLOCKED: Which **colour**?"}, "fix": {"sh": digest}})
    page.get_by_label("Who").select_option("solo")
    with page.expect_file_chooser() as chooser:
        button(page.get_by_role("main"), "Attach").click()
    chooser.value.set_files(tmp_path / "spec.md")
    page.get_by_label("Request").fill(SOLO)
    button(page, "Start run").click()
    expect(need(page, "This run")).to_contain_text("backend-dev asks")
    expect(panel(page, "Question").locator("strong")).to_have_text("colour")
    expect(panel(page, "Run")).to_contain_text("cost unknown")
    page.get_by_label("Prompt").evaluate(PASTE_A_PICTURE)
    expect(button(page, "Remove image.png")).to_be_visible()
    say(page, "This green")
    expect(outcome(page)).to_have_text("landed")
    assert (project.text("spec.txt"), project.text("picture.txt")) == ("The spec", "137 80 0 255\n")
    expect(button(page, "Remove image.png")).to_have_count(0)


def test_a_reload_and_a_hub_restart_lose_and_repeat_nothing(project, console, page):
    project.script({"work": [{"sh": f"echo {nth} try", "wait": "go"} for nth in ("first", "second")]})
    page.get_by_label("Who").select_option("solo")
    say(page, SOLO)
    chat = page.get_by_role("log")
    expect(chat).to_contain_text("first try")
    shown = chat.inner_text()

    page.reload()
    assert console.token not in page.url
    expect(chat).to_have_text(shown, use_inner_text=True)
    expect(chat.get_by_role("img", name="working")).to_have_count(1)

    project.hub().kill()
    expect(chat).to_contain_text("second try")
    project.cue()
    expect(outcome(page)).to_have_text("landed")
    expect(chat.get_by_role("img", name="working")).to_have_count(0)
    text = chat.inner_text()
    assert (text.count("first try"), text.count("second try")) == (1, 1)
    assert re.search(r"first try\n+(interrupted|failed) after \d.*done in \d", text, re.S)


def test_a_run_from_the_terminal_appears_and_can_be_resumed_after_its_hub_died(project, page):
    project.script({"work": [{"wait": "never"}, {}]})
    project.start_plan([task("api")], "--detach").wait().exits(0)
    expect(node(page, "api")).to_contain_text("working")
    until(project.turns)
    project.hub().kill()
    button(page, "Resume").click()
    expect(outcome(page)).to_have_text("landed")


def test_the_timeline_does_not_stretch_a_killed_turn_over_the_downtime(page):
    events = [
        {"type": "agent:status", "agent": "ada", "task": "a", "status": "working", "time": 100},
        {"type": "time:skipped", "start": 130, "seconds": 9000, "time": 9130},
        {"type": "agent:status", "agent": "ada", "task": "a", "status": "error", "time": 9131},
    ]
    lengths = """async (events) => {
        const turns = new (await import(new URL("turns.js", document.querySelector("script[src]").src))).Turns();
        events.forEach((event) => turns.take(event));
        return turns.all.map((turn) => turn.end - turn.start);
    }"""
    assert page.evaluate(lengths, events) == [31]


def test_the_keyboard_alone_is_enough(project, page):
    def press(name):
        for _ in range(60):
            page.keyboard.press("Shift+Tab")
            if page.evaluate("document.activeElement.matches('button') && document.activeElement.dataset.key") == name:
                return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {name}")

    project.script({"plan": plans(task("api")), "work": [{"wait": "never"}, {}]})
    page.keyboard.type("/Build a shop\n")
    expect(button(page, "Approve plan")).to_be_visible()
    press("Approve plan")
    expect(page.locator(".chip.working")).to_contain_text("backend-dev")
    first = until(lambda: project.turns("work"))[0]
    page.keyboard.press("Escape")
    until(lambda: first["pid"] not in [process.pid for process in project.processes()])
    expect(button(page, "Resume")).to_be_visible()
    press("Resume")
    expect(button(page, "Undo")).to_be_visible()
    press("Undo")
    expect(dialog(page)).to_be_visible()
    press("Undo 1 commit")
    until(lambda: "api.txt" not in project.landed())


def test_one_agent_is_stopped_and_resumed_while_others_work_and_a_second_esc_stops_all(project, page):
    project.script({"work": {"wait": "never"}, "work:docs": {}, "review": {"wait": "never"}})
    project.start_plan([task("api"), task("db", "frontend-dev"), task("docs")], "--parallel", 3)
    page.locator(".chip.working", has_text="reviewer").click()
    expect(button(page, "Show all agents")).to_have_text(re.compile("only reviewer"))
    say(page, "How is it going?")
    until(lambda: project.turns("chat"))

    page.locator(".chip.working", has_text="frontend-dev").click()
    expect(page.get_by_label("Send to")).to_contain_text("to @frontend-dev")
    page.keyboard.press("Escape")
    expect(node(page, "db")).to_contain_text("stopped")
    expect(outcome(page)).to_have_text("live")
    button(page, "Resume").click()
    until(lambda: len(project.turns("work", "db")) == 2)
    expect(node(page, "db")).to_contain_text("working")
    assert len(project.turns("work", "api")) == 1

    button(page, "Show all agents").click()
    expect(page.locator(".chip.working")).to_have_count(3)
    page.keyboard.press("Escape")
    expect(page.get_by_text("3 agents are working.")).to_be_visible()
    expect(outcome(page)).to_have_text("live")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(outcome(page)).to_have_text("stopped")


def test_markup_from_agents_stays_text(project, page):
    links = "[a](javascript:window.ran=1) ![b](data:image/png;base64,AA) <javascript:window.ran=1>"
    project.script(
        {
            "plan": plans({**task("api", why=MARKUP), "task": MARKUP}, text=f"{MARKUP} {links}"),
            "work": {"write": {"<i>.html": MARKUP}, "say": f"SUMMARY: {MARKUP}"},
            "review": [{"say": f"VERDICT: FAIL\n1. {MARKUP}"}, PASS],
            "fix": {"write": {"more.txt": "more"}, "say": MARKUP},
            "validate": {"say": MARKUP},
        }
    )
    project.call("run", MARKUP, "--yes").exits(0)
    expect(outcome(page)).to_have_text("landed")
    node(page, "api").click()
    for name in ("Run", "Summary", "Plan", "Tasks", "Verdicts", "Chat"):
        expect(panel(page, name)).to_contain_text(MARKUP)
    button(page, "Review: Landed on main").click()
    expect(dialog(page).locator(".diff").first).to_contain_text(MARKUP)
    expect(page.locator("img, body script, #loud, a")).to_have_count(0)
    assert page.evaluate("window.ran") is None


def test_a_spent_budget_is_raised_to_the_amount_that_the_user_gives(project, page):
    project.script({"work": {"usage": {"cost_usd": 2}}})
    page.get_by_label("Who").select_option("solo")
    page.get_by_label("Budget").fill("1")
    say(page, SOLO)
    expect(outcome(page)).to_have_text("waiting")
    expect(panel(page, "Spend")).to_contain_text("$2.00 / $1.00")
    assert project.steps() == ["work"]
    page.get_by_label("New budget in dollars").fill("7.5")
    button(need(page, "raise_budget"), "Approve").click()
    expect(outcome(page)).to_have_text("landed")
    expect(panel(page, "Spend")).to_contain_text("/ $7.50")


def test_a_partly_merged_run_can_be_resumed(project, page):
    project.script({"review:db": FAIL, "fix": {"sh": "echo more >> db.txt"}})
    project.run_plan([task("api"), task("db")]).exits(1)
    button(need(page, "This run"), "Merge").click()
    confirm(page, "Merge 1 commit")
    expect(need(page, "This run")).to_contain_text("Only part of the work has landed.")
    expect(outcome(page)).to_have_text("partly landed")
    project.script({"fix": {"sh": "echo mended >> db.txt"}})
    button(page, "Resume").click()
    until(lambda: "db.txt" in project.landed())
