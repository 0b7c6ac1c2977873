"""What the page says of a run that is out of the ordinary, in real Chromium, with scripted agents."""

from playwright.sync_api import expect

from support.console import Console, button, need, open_tab, outcome, panel, say
from support.project import task, until

SOLO = "Add a REST API endpoint for orders to the backend server"


def test_a_wait_for_the_provider_a_start_ahead_and_a_lifted_sandbox_are_told(project, page):
    limited = {"say": "API Error: 429 Rate limit reached. Try again in 20 minutes.", "exit": 1}
    project.script({"review:a": {"wait": "never"}, "work:c": limited})
    project.start_plan([task("a"), task("b", needs=["a"]), task("c")], "--no-sandbox", "--parallel", 3)
    tasks = panel(page, "Tasks")
    expect(tasks.locator(".badge")).to_have_text(["reviewing", "ahead", "waiting"])
    tasks.get_by_text("ahead").click()
    expect(tasks).to_contain_text("waits for that work to pass")
    expect(panel(page, "Run")).to_contain_text("no sandbox: it was lifted by flag")


def test_after_a_denied_raise_a_budget_can_be_given_on_a_phone(project, page):
    project.script({"work": {"usage": {"cost_usd": 2}}})
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_label("Who").select_option("solo")
    page.get_by_label("Budget").fill("1")
    expect(page.get_by_label("Send to")).to_contain_text("solo · budget $1")
    say(page, SOLO)
    expect(outcome(page)).to_have_text("waiting")
    button(page, "Deny").click()
    expect(button(page, "Go on with this budget")).to_be_in_viewport(ratio=1)
    need(page, "This run").get_by_role("spinbutton").fill("2")
    button(page, "Go on with this budget").click()
    expect(page.locator("#notices")).to_contain_text("has spent $2.00")
    page.locator("#notices").get_by_role("button").click()
    need(page, "This run").get_by_role("spinbutton").fill("9")
    button(page, "Go on with this budget").click()
    expect(outcome(page)).to_have_text("landed")
    expect(panel(page, "Spend")).to_contain_text("/ $9.00")


def test_after_a_denied_raise_of_an_area_it_is_that_budget_which_is_raised(project, page):
    project.configure("[areas.team]\nbudget_usd = 1")
    project.script({"work": {"usage": {"cost_usd": 2}}})
    project.client().run(SOLO, solo=True).wait()
    button(page, "Deny").click()
    button(page, "Go on").click()
    button(need(page, "raise_budget"), "Approve").click()
    expect(outcome(page)).to_have_text("landed")
    expect(panel(page, "Spend")).to_contain_text("/ $3.00")
    assert project.client().status().budget_usd == 25


def test_a_stopped_backlog_goes_on_with_the_terms_that_it_had(project, visit):
    project.add_scripted_forge()
    project.script({"work": {"wait": "go"}})
    page = visit(Console(project).url)
    backlog = project.client().backlog
    backlog.add(SOLO, "Add a REST API endpoint for carts", solo=True)
    backlog.run(pr=True, budget=3, parallel=1)
    until(project.turns)
    open_tab(page, "Backlog")
    button(page, "Stop backlog").click()
    expect(page.get_by_label("Dollars for all")).to_have_value("3")
    project.cue()
    button(page, "Run backlog").click()
    expect(page.get_by_role("link", name="Pull request")).to_have_count(2)
    assert "main.txt" not in project.landed()

    button(page, SOLO).click()
    expect(panel(page, "Run").get_by_text("forge.example")).to_have_count(1)
    button(page, "Revise").click()
    expect(page.get_by_text("Nothing new has happened")).to_be_visible()


def test_a_file_that_is_dropped_beside_a_field_is_attached_too(page, tmp_path):
    session = page.context.new_cdp_session(page)

    def drop(name, target):
        (tmp_path / name).write_text("The spec")
        box = target.bounding_box()
        data = {"items": [], "files": [str(tmp_path / name)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, "x": box["x"] + 9, "y": box["y"] + 9, "data": data})

    drop("on.md", page.get_by_label("Prompt"))
    drop("beside.md", page.get_by_role("heading", name="callboard"))
    expect(page.get_by_role("main").locator(".attached")).to_contain_text(["beside.md"])
    open_tab(page, "History")
    drop("elsewhere.md", panel(page, "Runs"))
    expect(page.locator("#prompt .attached")).to_contain_text(["on.md", "elsewhere.md"])
