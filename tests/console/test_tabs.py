"""Several tabs, previews, notices and a restart, in real Chromium, with scripted agents."""

import signal
import sys

from playwright.sync_api import expect

from support.console import Console, button, dialog, open_tab, outcome, panel, say
from support.project import alive, command_line, plans, task, until

PORT = 9377
SHOP = """<h1>{}</h1><p id="kept"></p><link rel="stylesheet" href="shop.css">
<script>kept.textContent = `cookies: [${{document.cookie}}] storage: ${{localStorage.length}}`</script>"""
RECORD_NOTICES = """() => {
  document.hasFocus = () => false;
  window.shown = [];
  window.Notification = class extends Notification {
    static permission = "granted";
    static requestPermission = async () => "granted";
    constructor(title, options) {
      super(title, options);
      shown.push(title);
    }
  };
}"""


def build_shop(project, name, colour):
    files = {"index.html": SHOP.format(name), "shop.css": f"h1 {{ color: {colour} }}"}
    project.script({"work": {"write": files}})
    return project.client().run(name, plan=[task("site")]).wait().run


def preview(page, request):
    open_tab(page, "History")
    button(page, request).click()
    expect(panel(page, "Run")).to_contain_text(request)
    button(page, "Preview").click()
    return page.frame_locator("iframe").locator("h1")


def test_each_tab_previews_its_own_run_and_never_a_cached_one(project, console, page, visit):
    build_shop(project, "Older", "red")
    newer = build_shop(project, "Newer", "blue")
    expect(preview(page, "Older")).to_have_css("color", "rgb(255, 0, 0)")
    expect(page.frame_locator("iframe").locator("#kept")).to_have_text("cookies: [] storage: 0")
    button(page, "Stop preview").click()
    expect(dialog(page)).to_be_hidden()
    expect(preview(page, "Newer")).to_have_css("color", "rgb(0, 0, 255)")

    other = visit(console.url)
    expect(preview(other, "Older")).to_have_text("Older")
    button(other, "Stop preview").click()
    expect(other.get_by_role("list", name="Previews").get_by_role("listitem")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(button(page, "Show")).to_have_count(1)
    # This tab may yet hear of the other's preview, and then of its end.
    button(page.get_by_role("list", name="Previews").get_by_role("listitem").filter(has_text=newer), "Show").click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("Newer")


def test_a_server_is_set_up_runs_only_when_asked_and_shows_its_end(project, console, page):
    ran = project.stage / "ran"
    serve = f"{sys.executable} -m http.server {PORT} --bind 127.0.0.1 -d .env"
    wait_for = f"until [ -e {project.stage}/cue-{{}} ]; do sleep 0.05; done".format
    command = f"touch {ran}; {wait_for('serve')}; {serve} & {wait_for('die')}; echo out of memory; exit 3"
    project.configure("setup = \"mkdir -p .env && echo '<h1>Set up</h1>' > .env/index.html\"")
    project.script({"work": {"say": f"PREVIEW_CMD: {command}\nPREVIEW_PORT: {PORT}"}})
    project.run_plan([task("site")]).exits(0)

    def servers():
        return [each for each in project.processes() if str(ran) in " ".join(command_line(each))]

    button(page, "Preview").click()
    expect(dialog(page)).to_contain_text(command)
    assert not ran.exists()
    button(page, "Run it").click()
    until(ran.exists)
    assert servers()
    button(page, "Cancel").click()
    expect(dialog(page)).to_be_hidden()
    assert not servers()

    project.cue("serve")
    button(page, "Preview").click()
    button(page, "Run it").click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("Set up")
    page.keyboard.press("Escape")
    listed = page.get_by_role("list", name="Previews")
    expect(listed).to_contain_text("serving")
    project.cue("die")
    expect(listed).to_contain_text("ended")
    button(page, "Show").click()
    expect(dialog(page).locator(".problem")).to_contain_text("ended with exit 3")

    (project.stage / "cue-die").unlink()
    page.keyboard.press("Escape")
    button(page, "Preview").click()
    button(page, "Run it").click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("Set up")
    running = servers()
    console.command.process.send_signal(signal.SIGHUP)
    console.command.wait()
    until(lambda: not any(alive(each.pid) for each in running))


def test_many_tabs_work_side_by_side_and_overwrite_nothing(project, console, page, visit):
    client = project.client()
    client.run("The first", plan=[task("api")]).wait()
    open_tab(page, "Settings")
    page.get_by_role("switch", name="Scanlines").click()  # seven flickering tabs would only slow the test
    tabs = [visit(console.url) for _ in range(6)]
    for tab in tabs[:3]:
        open_tab(tab, "External")
        expect(panel(tab, "External agents")).to_contain_text("No Claude Code is running")
    noter, rater = tabs[3:5]
    for tab in (noter, rater):
        open_tab(tab, "History")
    button(noter, "Note").click()
    noter.get_by_label("Note", exact=True).fill("Well done")
    button(rater, "Rate 4 of 5").click()
    expect(rater.locator(".lit")).to_have_count(4)
    button(noter, "Save").click()
    until(lambda: client.status().note)
    assert client.status().rating == 4
    button(rater, "Rate 5 of 5").click()
    until(lambda: client.status().rating == 5)
    assert client.status().note == "Well done"

    page.evaluate(RECORD_NOTICES)
    page.get_by_role("switch", name="Notify me").click()
    project.script({"plan": plans(task("db"))})
    say(tabs[5], "The second")
    expect(outcome(tabs[5])).to_have_text("waiting")
    expect(button(page, "Approve plan")).to_be_in_viewport()
    until(lambda: "repo: Your approval is needed" in page.evaluate("shown"))
    assert len({tab.title() for tab in (page, tabs[0], noter, tabs[5])}) == 4


def test_a_page_that_outlives_its_console_says_so_and_offers_nothing(project, console, page, visit):
    page.get_by_label("Request").fill("Half a thought")
    open_tab(page, "External")
    expect(page.get_by_text("No Claude Code is running")).to_be_visible()
    console.command.process.terminate()
    console.command.wait()
    expect(page.get_by_text("The console has stopped")).to_be_visible()
    expect(page.get_by_text("No Claude Code is running")).to_have_count(0)
    expect(page.locator("#app")).to_have_js_property("inert", True)

    again = Console(project, "--no-open", "--port", console.port)
    expect(page.get_by_text("This console is locked.")).to_be_visible()
    expect(page.get_by_role("button")).to_have_count(0)
    visit(again.url)
    open_tab(page, "Team")
    expect(page.get_by_label("Request")).to_have_value("Half a thought")
