"""The views beside Team, in real Chromium, with scripted agents."""

import json

from playwright.sync_api import expect

from support.console import Console, button, confirm, open_tab, outcome, panel, say
from support.elsewhere import Elsewhere, said
from support.project import FAIL, PASS, alive, task, until

SMALL_TARGETS = """[...document.querySelectorAll("button, input, select, textarea, summary")]
  .filter((each) => each.checkVisibility() && Math.min(each.offsetWidth, each.offsetHeight) < 44)
  .map((each) => each.outerHTML)"""


def test_history_searches_rates_exports_and_opens_runs_and_shows_memory(project, page):
    project.script({"review": [FAIL, PASS], "fix": {"sh": "echo more >> $CALLBOARD_TASK.txt"}})
    first = project.client().run("The first", plan=[task("api"), task("db")]).wait().run
    project.script({})
    project.client().run("The second", plan=[task("docs")]).wait()
    open_tab(page, "History")
    row = panel(page, "Runs").get_by_role("listitem")
    expect(row).to_have_count(2)
    page.get_by_label("Search").fill("FIRST landed")
    expect(row).to_have_count(1)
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


def test_settings_save_only_what_was_changed_and_keep_the_comments(project, page):
    project.configure("[areas.qa]\nmax_parallel = 2  # two is plenty\n\n# The scripted agent")
    before = project.text("callboard.toml")
    open_tab(page, "Settings")
    lead = page.get_by_role("form", name="qa-lead")
    lead.get_by_label("budget_usd").fill("100")
    project.write({"callboard.toml": before.replace("= 2 ", "= 6 ")})
    button(lead, "Save").click()
    expect(lead).to_contain_text("The run's budget of $25.00 is reached first.")
    assert "= 6  # two is plenty\nbudget_usd = 100\n\n# The scripted agent" in project.text("callboard.toml")
    expect(lead.get_by_label("max_parallel")).to_have_value("6")

    each_run = page.get_by_role("form", name="each run")
    each_run.get_by_label("budget_usd").fill("150")
    button(each_run, "Save").click()
    expect(lead).not_to_contain_text("reached first")
    lead.get_by_label("budget_usd").fill("")
    button(lead, "Save").click()
    after = f"{before.replace('= 2 ', '= 6 ')}\n[limits]\nbudget_usd = 150\n"
    until(lambda: project.text("callboard.toml") == after)


def test_the_backlog_is_a_board_with_each_items_pull_request(project, visit):
    project.add_scripted_forge()
    page = visit(Console(project).url)
    project.script({"work": {"wait": "go"}})
    open_tab(page, "Backlog")
    for request in ("Add a REST API endpoint for orders", "Add a cart"):
        page.get_by_role("textbox", name="Request").fill(request)
        page.get_by_label("Who").select_option("solo")
        button(page, "Add").click()
        expect(panel(page, "Queued")).to_contain_text(request)
    button(page.get_by_role("article", name="Add a cart"), "Remove").click()
    expect(panel(page, "Queued").get_by_role("article")).to_have_count(1)
    page.get_by_label("Finished work").select_option("pull_request")
    button(page, "Run backlog").click()
    expect(panel(page, "Running")).to_contain_text("orders")
    project.cue()
    link = panel(page, "For you").get_by_role("link", name="Pull request")
    expect(link).to_have_attribute("href", "https://forge.example/o/r/pull/7")
    button(panel(page, "For you"), "Add a REST API endpoint for orders").click()
    expect(outcome(page)).to_have_text("ready")


def test_effects_obey_reduced_motion_and_stay_off_and_nothing_comes_from_elsewhere(console, page):
    def screen(name):
        return page.evaluate(f"getComputedStyle(document.body, '::after').{name}")

    assert screen("animationName") == "flicker"
    page.emulate_media(reduced_motion="reduce")
    assert page.evaluate("document.getAnimations().length") == 0
    open_tab(page, "Settings")
    page.get_by_role("switch", name="Scanlines").click()
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    expect(page.get_by_role("switch", name="Scanlines")).not_to_be_checked()
    page.reload()
    expect(page.get_by_role("switch", name="Scanlines")).not_to_be_checked()
    assert screen("backgroundImage") == "none"
    assert page.evaluate("document.fonts.load('13px \"JetBrains Mono\"').then((faces) => faces.length)")
    assert {url.startswith(f"{console.origin}/") for url in fetched} == {True}

    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.get_by_text("This console is locked.")).to_be_visible()


def test_every_view_suits_a_phone_and_twenty_long_names_stay_whole(project, page):
    ids = [f"a-task-with-a-rather-long-name-{n}" for n in range(20)]
    project.script({"work": {"wait": "never"}})
    project.start_plan([task(id, needs=ids[n // 2 : n][:1]) for n, id in enumerate(ids)])
    page.set_viewport_size({"width": 390, "height": 700})
    names = panel(page, "Tasks").locator(".about")
    expect(names).to_contain_text(ids)
    assert names.evaluate_all(
        "(all) => all.every((box) => box.offsetWidth > 150 && box.scrollWidth <= box.offsetWidth)"
    )
    expect(panel(page, "Tasks").locator(".edge")).to_have_count(19)
    shows = {"Team": "Tasks", "Backlog": "Backlog", "Agents": "Hire", "External": "External agents"}
    for tab, name in {**shows, "History": "Runs", "Settings": "Limits", "Chat": "Chat"}.items():
        open_tab(page, tab)
        expect(panel(page, name)).to_be_visible()
        expect(panel(page, name).locator(".empty .dots")).to_have_count(0)
        expect(page.locator("#words")).to_be_in_viewport(ratio=1)
        assert page.evaluate("[document.body, view, lines].every((box) => box.scrollWidth <= box.clientWidth)"), tab
        assert page.evaluate(SMALL_TARGETS) == []


def test_an_empty_folder_can_become_the_project(request, project, page):
    (fresh := project.stage / "new shop é").mkdir()
    (fresh / ".DS_Store").touch()
    for number in range(502):
        (project.repo / f"folder {number}").mkdir()
    button(page, "Change folder").click()
    expect(page.get_by_text("2 more folders not listed.")).to_be_visible()
    button(page, "../").click()
    button(page, "stage/").click()
    button(page, "new shop é/").click()
    button(page, "Run git init here").click()
    expect(page.locator(".folder")).to_contain_text(str(fresh))
    assert (fresh / ".git").is_dir()
    (fresh / "callboard.toml").write_text(project.text("callboard.toml"))
    first_hub = until(project.hub)
    project.repo = fresh  # the fixture ends the hub of `project.repo`
    request.addfinalizer(lambda: alive(first_hub.pid) and first_hub.kill())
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


def test_a_change_that_moves_the_focus_is_drawn_once(page):
    draws = """async () => {
      const { drawWith, set } = await import(new URL("state.js", document.querySelector("script[src]").src));
      let count = 0;
      drawWith(() => count++);
      const frames = [];
      window.requestAnimationFrame = (callback) => frames.push(callback);
      set({ focus: "words" });
      await null;
      frames.forEach((callback) => callback());
      return count;
    }"""
    assert page.evaluate(draws) == 1
