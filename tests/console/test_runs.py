"""Whole runs in real Chromium, with scripted agents."""

import re
import signal
import sys

from playwright.sync_api import expect

from support.console import Console, button, outcome, panel, say
from support.models import Say, ScriptedModel, Shell
from support.programs import environment, settings_table
from support.project import FAIL, PASS, alive, plans, task, until

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script><b id="loud">loud</b>'
SHOP = """<h1>The shop</h1><p id="kept"></p>
<script>kept.textContent = `cookies: [${document.cookie}] storage: ${localStorage.length} from: [${document.referrer}]`
</script>"""


def node(page, id):
    return panel(page, "Tasks").locator(f'[data-key="{id}"]')


def test_from_a_request_to_merge_preview_and_undo(project, console, page):
    tasks = [task("api", why="it serves HTTP"), task("db"), task("page", "frontend-dev"), task("docs", needs=["api"])]
    project.script(
        {
            "plan": [
                {"say": "Which database?"},
                plans(task("api"), text="One task."),
                plans(*tasks, text="Four tasks."),
            ],
            "work": {"wait": "go", "usage": {"cost_usd": 0.25}},
            "work:page": {"wait": "go", "write": {"index.html": SHOP}, "say": "ENTRY_FILE: index.html"},
            "review:api": [FAIL, PASS],
            "fix": {"write": {"api.txt": "mended\n"}},
        }
    )
    before = project.head()
    page.get_by_label("Request").fill("Build a shop")
    page.get_by_role("switch", name="Hold the merge").click()
    button(page, "Start run").click()
    expect(panel(page, "Question")).to_contain_text("Which database?")
    say(page, "SQLite")

    plan = panel(page, "Plan")
    expect(plan).to_contain_text("One task.")
    plan.get_by_label("Feedback").fill("Split it up")
    button(plan, "Send feedback").click()
    expect(plan).to_contain_text("why: it serves HTTP")
    assert "Split it up" in project.turns("plan")[-1]["prompt"]
    expect(outcome(page)).to_have_text("waiting")
    button(plan, "Approve plan").click()

    widen = page.get_by_role("article", name="parallelize")
    expect(page.locator(".chip.working")).to_have_count(2)
    expect(widen).to_be_visible()
    expect(page).to_have_title("(1) Callboard")
    button(widen, "Approve").click()
    expect(page.locator(".chip.working")).to_have_count(3)
    expect(node(page, "docs")).to_contain_text("pending")
    project.cue()

    expect(outcome(page)).to_have_text("ready")
    expect(panel(page, "Verdicts")).to_contain_text("Errors are swallowed in the handler.")
    expect(panel(page, "Timeline").locator(".bar")).to_have_count(len(project.turns()))
    expect(panel(page, "Spend")).to_contain_text("$0.75+ / $25.00")
    expect(panel(page, "Nodes").get_by_role("listitem")).to_have_count(1)
    panel(page, "Diff").get_by_role("button", name="api.txt").click()
    expect(panel(page, "Diff").locator(".added")).to_have_text("+mended")
    assert project.head() == before

    button(page, "Merge").click()
    expect(outcome(page)).to_have_text("landed")
    assert project.text("api.txt") == "mended\n"

    for _ in ("opened", "opened again"):
        button(page, "Preview").click()
        expect(page.frame_locator("iframe").locator("#kept")).to_have_text("cookies: [] storage: 0 from: []")
        assert not page.frames[1].url.startswith(f"{console.origin}/")
        with page.expect_response(re.compile("stop_preview")):
            button(page, "Stop preview").click()

    button(page, "Undo").click()
    expect(page.get_by_role("dialog")).to_contain_text(project.git("log", "-1", "--abbrev=8", "--format=%h %s").strip())
    button(page.get_by_role("dialog"), "Undo").click()
    expect(page.get_by_text("The landing was undone.")).to_be_visible()
    expect(button(page, "Undo")).to_have_count(0)
    assert project.git("diff", before) == ""


def test_a_reload_and_a_hub_restart_lose_and_repeat_nothing(project, console, page):
    project.script({"work": [{"sh": f"echo {nth} try", "wait": "go"} for nth in ("first", "second")]})
    page.get_by_label("Who").select_option("solo")
    say(page, "Add a REST API endpoint for orders to the backend server")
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


def test_the_keyboard_alone_is_enough(project, page):
    def press(name):
        for _ in range(60):
            page.keyboard.press("Shift+Tab")
            if page.evaluate("document.activeElement.textContent") == name:
                return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {name}")

    project.script({"plan": plans(task("api")), "work": [{"wait": "never"}, {}]})
    page.keyboard.type("/Build a shop\n")
    expect(outcome(page)).to_have_text("waiting")
    press("Approve plan")
    expect(page.locator(".chip.working")).to_contain_text("backend-dev")
    first = until(lambda: project.turns("work"))[0]
    page.keyboard.press("Escape")
    until(lambda: first["pid"] not in [process.pid for process in project.processes()])
    expect(button(page, "Resume")).to_be_visible()
    press("Resume")
    expect(button(page, "Undo")).to_be_visible()
    press("Undo")
    expect(page.get_by_role("dialog")).to_be_visible()
    press("Undo")
    until(lambda: "api.txt" not in project.landed())


def test_with_several_at_work_esc_asks_before_it_stops_the_run(project, page):
    project.script({"work": {"wait": "never"}})
    project.start_plan([task("api"), task("db")])
    expect(page.locator(".chip.working")).to_have_count(2)
    page.keyboard.press("Escape")
    expect(page.get_by_text("2 agents are working.")).to_be_visible()
    expect(outcome(page)).to_have_text("live")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(outcome(page)).to_have_text("stopped")


def test_markup_from_agents_stays_text(project, page):
    project.script(
        {
            "plan": plans({**task("api", why=MARKUP), "task": MARKUP}, text=MARKUP),
            "work": {"write": {"<i>.txt": MARKUP}, "say": f"SUMMARY: {MARKUP}\nPREVIEW: javascript:window.ran=1"},
            "review": [{"say": f"VERDICT: FAIL\n1. {MARKUP}"}, PASS],
            "fix": {"write": {"more.txt": "more"}, "say": MARKUP},
            "validate": {"say": MARKUP},
        }
    )
    project.call("run", MARKUP, "--yes").exits(0)
    expect(outcome(page)).to_have_text("landed")
    node(page, "api").click()
    panel(page, "Diff").get_by_role("button", name="<i>.txt").click()
    for name in ("Run", "Summary", "Plan", "Tasks", "Verdicts", "Diff", "Chat"):
        expect(panel(page, name)).to_contain_text(MARKUP)
    button(page, "Preview").click()
    expect(page.get_by_role("dialog")).to_contain_text("nothing to preview")
    expect(page.locator("img, body script, #loud, a")).to_have_count(0)
    assert page.evaluate("window.ran") is None


def test_an_agents_server_runs_only_when_asked_and_ends_with_the_console(project, console, page):
    port, ran = 9377, project.stage / "ran"
    command = f"echo $$ > {ran}; exec {sys.executable} -m http.server {port} --bind 127.0.0.1"
    report = f"PREVIEW_CMD: {command}\nPREVIEW_PORT: {port}"
    project.script({"work": {"write": {"index.html": "<h1>Served</h1>"}, "say": report}})
    project.run_plan([task("site")], "--no-merge").exits(0)
    button(page, "Preview").click()
    expect(page.get_by_role("dialog")).to_contain_text(command)
    assert not ran.exists()
    button(page, "Run it").click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("Served")
    console.command.process.send_signal(signal.SIGHUP)
    console.command.wait()
    assert not alive(int(ran.read_text()))
    expect(page.get_by_text("reconnecting")).to_be_visible()


def test_a_spent_budget_waits_for_approval_and_then_goes_on(project, page):
    project.script({"work": {"usage": {"cost_usd": 2}}})
    page.get_by_label("Who").select_option("solo")
    page.get_by_label("Budget").fill("1")
    say(page, "Add a REST API endpoint for orders to the backend server")
    expect(outcome(page)).to_have_text("waiting")
    expect(panel(page, "Spend")).to_contain_text("$2.00 / $1.00")
    expect(panel(page, "Run")).not_to_contain_text("callboard approve")
    assert project.steps() == ["work"]
    button(page.get_by_role("article", name="raise_budget"), "Approve").click()
    expect(outcome(page)).to_have_text("landed")


def test_a_protected_change_is_shown_and_lands_once_approved(project, page):
    project.script({"work": {"sh": "echo '# a note' >> callboard.toml"}})
    project.run_plan([task("api")]).exits(3)
    action = page.get_by_role("article", name="protected_change")
    button(action, "See the change").click()
    expect(page.get_by_role("dialog").locator(".added")).to_have_text(["+api", "+# a note"])
    page.keyboard.press("Escape")
    button(action, "Approve").click()
    expect(outcome(page)).to_have_text("landed")
    assert "# a note" in project.text("callboard.toml")


def test_a_permission_request_of_claude_code_outlasts_a_reload_and_can_be_allowed_for_good(project, browser):
    command = "sh -c 'echo x > made.txt'"
    with ScriptedModel() as model, browser.new_page() as page:
        model.play(Shell(command), Say("Done."))
        project.commit({"callboard.toml": f'backend = "claude"\ncheck = ""\ngates = []\n{settings_table("claude")}'})
        page.goto(Console(project, **environment(project.stage / "home", model.url)).url)
        page.get_by_label("Who").select_option("solo")
        say(page, "Add a REST API endpoint for orders to the backend server")
        action = page.get_by_role("article", name="permission")
        expect(action).to_contain_text(command)
        page.reload()
        button(action, "Always for this project").click()
        expect(outcome(page)).to_have_text("landed")
    assert "made.txt" in project.landed()
    assert project.client().project.settings().allow == (command,)
