"""The views beside Team, in real Chromium, with scripted agents."""

import json

from playwright.sync_api import expect

from support.console import button, open_tab, outcome, panel, say
from support.elsewhere import Elsewhere, said
from support.project import FAIL, PASS, task, until


def confirm(page, verb):
    button(page.get_by_role("dialog"), verb).click()


def test_a_named_agent_from_hire_to_fire(project, page):
    project.script({"work": {"wait": "go"}})
    open_tab(page, "Agents")
    page.get_by_label("Name", exact=True).fill("patch")
    button(page, "Hire").click()
    card = page.get_by_role("article", name="patch")
    card.get_by_role("switch").click()
    expect(card.get_by_role("switch")).not_to_be_checked()

    say(page, "@patch Write the first file")
    expect(outcome(page)).to_have_text("live")
    open_tab(page, "Agents")
    for control in (card.get_by_role("switch"), *(button(card, name) for name in ("Merge", "Revert", "Undo", "Fire"))):
        expect(control).to_be_disabled()
    project.cue()
    chat = page.get_by_role("log")
    expect(chat.locator(".outcome")).to_contain_text("ready")
    button(card, "Diff").click()
    expect(page.get_by_role("dialog")).to_contain_text("main.txt")
    page.keyboard.press("Escape")
    button(card, "Revert").click()
    confirm(page, "Revert")
    expect(chat.locator(".outcome")).to_have_count(2)
    assert project.client().project.diff("patch") == ""

    button(page, "New run").click()
    say(page, "@patch Write it again")
    expect(outcome(page)).to_have_text("ready")
    open_tab(page, "Agents")
    button(card, "Merge").click()
    expect(chat.locator(".outcome").last).to_contain_text("landed")
    assert "main.txt" in project.landed()
    button(card, "Undo").click()
    confirm(page, "Undo")
    until(lambda: "main.txt" not in project.landed())
    button(panel(page, "In this run").get_by_role("row", name="[patch]"), "Log").click()
    expect(page.get_by_role("dialog")).to_contain_text("Write it again")
    page.keyboard.press("Escape")
    button(card, "Fire").click()
    confirm(page, "Fire")
    expect(card).to_have_count(0)


def test_history_rates_exports_and_opens_runs_and_shows_memory(project, page):
    project.script({"review": [FAIL, PASS], "fix": {"sh": "echo more >> $CALLBOARD_TASK.txt"}})
    first = project.client().run("The first", plan=[task("api"), task("db")]).wait().run
    project.script({})
    project.client().run("The second", plan=[task("docs")]).wait()
    open_tab(page, "History")
    row = panel(page, "Runs").get_by_role("listitem").filter(has_text="The first")
    button(row, "Rate 4 of 5").click()
    expect(row.locator(".lit")).to_have_count(4)
    with page.expect_download() as download:
        button(row, "Export").click()
    exported = json.loads(download.value.path().read_text())
    assert (exported["run"], exported["rating"]) == (first, 4)

    expect(panel(page, "Memory")).to_contain_text("Errors are swallowed in the handler. 2 times")
    button(page, "Clear memory").click()
    confirm(page, "Clear")
    expect(panel(page, "Memory")).to_contain_text("Nothing yet.")

    button(row, "The first").click()
    expect(panel(page, "Verdicts")).to_contain_text("4 verdicts, 2 failed")
    page.locator(".chip", has_text="backend-dev-2").click()
    expect(page.locator(".turn:visible .tag")).to_have_text(["[backend-dev-2]"] * 2)


def test_settings_are_written_to_the_file_and_a_budget_can_be_removed(project, page):
    project.configure("# my own note")
    open_tab(page, "Settings")
    lead, settings = page.get_by_role("form", name="qa-lead"), project.client().project.settings
    lead.get_by_label("max_parallel").fill("5")
    lead.get_by_label("budget_usd").fill("2.5")
    button(lead, "Save").click()
    expect(page.get_by_text("Saved the settings of qa-lead.")).to_be_visible()
    assert (settings().area("qa").max_parallel, settings().area("qa").budget_usd) == (5, 2.5)
    lead.get_by_label("budget_usd").fill("")
    button(lead, "Save").click()
    until(lambda: settings().area("qa").budget_usd is None)
    assert "# my own note" in project.text("callboard.toml")


def test_effects_obey_reduced_motion_and_stay_off_and_nothing_comes_from_elsewhere(console, page):
    def screen(name):
        return page.evaluate(f"getComputedStyle(document.body, '::after').{name}")

    assert screen("animationName") == "flicker"
    page.emulate_media(reduced_motion="reduce")
    assert page.evaluate("document.getAnimations().length") == 0
    open_tab(page, "Settings")
    page.get_by_role("switch").click()
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    expect(page.get_by_role("switch")).not_to_be_checked()
    page.reload()
    expect(page.get_by_role("switch")).not_to_be_checked()
    assert screen("backgroundImage") == "none"
    assert page.evaluate("document.fonts.load('13px \"JetBrains Mono\"').then((faces) => faces.length)")
    assert {url.startswith(f"{console.origin}/") for url in fetched} == {True}

    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.get_by_text("This console is locked.")).to_be_visible()


def test_every_view_fits_a_narrow_window_and_keeps_the_prompt(project, page):
    project.run_plan([task("a-task-with-a-long-name"), task("next", needs=["a-task-with-a-long-name"])]).exits(0)
    page.set_viewport_size({"width": 360, "height": 700})
    expect(outcome(page)).to_have_text("landed")
    shows = {"Team": "Tasks", "Agents": "Hire", "External": "External agents", "History": "Runs", "Settings": "Leads"}
    for tab, name in {**shows, "Chat": "Chat"}.items():
        open_tab(page, tab)
        expect(panel(page, name)).to_be_visible()
        expect(page.locator("#words")).to_be_in_viewport(ratio=1)
        assert page.evaluate("[document.body, view, lines].every((box) => box.scrollWidth <= box.clientWidth)"), tab


def test_an_empty_folder_can_become_the_project(request, project, page):
    (fresh := project.stage / "new shop é").mkdir()
    button(page, "Change folder").click()
    button(page, "../").click()
    button(page, "new shop é/").click()
    button(page, "Run git init here").click()
    expect(page.locator(".folder")).to_contain_text(str(fresh))
    assert (fresh / ".git").is_dir()
    (fresh / "callboard.toml").write_text(project.text("callboard.toml"))
    first_hub, project.repo = until(project.hub), fresh  # the fixture ends the hub of `project.repo`
    request.addfinalizer(first_hub.kill)
    page.reload()
    page.get_by_label("Who").select_option("solo")
    say(page, "Add a REST API endpoint for orders to the backend server")
    expect(outcome(page)).to_have_text("landed")
    assert (fresh / "main.txt").exists()


def test_an_external_agent_appears_read_only_and_goes_with_its_process(project, page):
    with Elsewhere(project.stage / "home") as elsewhere:
        process = elsewhere.start(project.stage / "blog")
        path = elsewhere.write(project.stage / "blog", "one", said("user", "Mend the <b>feed</b>"))
        open_tab(page, "External")
        shown = panel(page, f"blog · pid {process.pid}")
        expect(shown).to_contain_text("Mend the <b>feed</b>")
        with path.open("a") as file:
            file.write(said("assistant", "I will look.") + said("assistant", "It is mended."))
        expect(shown.locator(".line").last).to_contain_text("[claude]I will look.It is mended.")
        expect(shown.locator("button, input, b")).to_have_count(0)
    expect(panel(page, "External agents")).to_contain_text("No Claude Code is running")
