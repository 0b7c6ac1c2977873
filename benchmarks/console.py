"""Times the console in real Chromium, with scripted agents: an event's way to the screen, and opening a long run."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from callboard.bus import events
from callboard.bus.journal import Journal
from support.console import NO_BROWSER, Console, chromium, find_browser
from support.project import Project, task

LINES = 60
TASKS = 20
# Notes when each thing was first painted: a message posted from a frame's callback arrives after its paint.
WATCH = """
window.painted = {};
const note = (key) => {
  if (key in painted) return;
  painted[key] = null;
  const channel = new MessageChannel();
  channel.port1.onmessage = () => (painted[key] = Date.now() / 1000);
  channel.port2.postMessage(0);
};
new MutationObserver(() => {
  const line = document.querySelector(".working .output")?.textContent.split("\\n").at(-1) ?? "";
  if (/^\\d\\d/.test(line)) note(`begun ${line.slice(0, 2)}`);
  if (/^\\d\\d.*\\.$/.test(line)) note(`whole ${line.slice(0, 2)}`);
  for (const node of document.querySelectorAll(".node.good")) note(`merged ${node.dataset.key}`);
  if (document.querySelector(".bar") && document.querySelector(".line.outcome")) note("open");
}).observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
"""


def report(name, seconds, target=None):
    times = sorted(1000 * each for each in seconds)
    figures = f"p50 {statistics.median(times):4.0f} ms   p95 {times[int(len(times) * 0.95)]:4.0f} ms"
    print(
        f"{name:<48} {figures}   worst {times[-1]:4.0f} ms   n={len(times)}" + (f"   target {target}" if target else "")
    )


def new_page(browser):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(WATCH)
    return page


def time_events(project, console, browser):
    """From the time that the journal stamped on an event to the paint that shows it."""
    talk = f"sleep 1; for n in $(seq 10 {9 + LINES}); do echo $n of a scripted agent at work.; sleep 0.4; done"
    project.script({"work:t0": {"sh": talk}, "work": {"sleep": 0.3}})
    page, client = new_page(browser), project.client()
    page.goto(console.url)
    page.get_by_label("Request").wait_for()
    plan = [task(f"t{n}", needs=[f"t{n - 1}"] if n else []) for n in range(TASKS)]
    run = client.run("A chain of scripted tasks", plan=plan).wait().run
    page.locator(".line.outcome").wait_for()
    page.wait_for_timeout(500)
    painted = page.evaluate("painted")
    page.close()
    said = {each.text[:2]: each.time for each in client.events(run, types=["log:append"]) if each.text[:2].isdigit()}
    done = {each.task: each.time for each in client.events(run, types=["task:done"])}
    report("output begins to show", [painted[f"begun {n}"] - at for n, at in said.items()], "100 ms")
    report("output is typed to its end", [painted[f"whole {n}"] - at for n, at in said.items()])
    report("a task's state changes in the graph", [painted[f"merged {id}"] - at for id, at in done.items()], "100 ms")
    return run


def lengthen(project, run, wanted):
    """Adds made-up turns of 100 events each to a real run's journal, while no hub runs."""
    journal = Journal(project.places.journal)
    for turn in range(wanted // 100):
        about = {"run": run, "agent": f"backend-dev-{turn % 8 + 2}", "task": f"t{turn % TASKS}"}
        status = events.AgentStatus(**about, status="working", step="work", turn=f"made-up-{turn}")
        output = [events.LogAppend(**about, text=f"Line {n} of a made-up turn's output.\n") for n in range(76)]
        tools = [events.AgentActivity(**about, intent="Read a file", state=s) for s in ("started", "completed") * 10]
        after = [
            events.UsageReported(**about, area="team", step="work"),
            events.GateVerdict(**about, gate="review", passed=True),
        ]
        for event in (status, *output, *tools, status.but(status="done"), *after):
            journal.publish(event)
    journal.publish(events.RunFinished(run=run, outcome="landed"))
    journal.commit()
    journal.close()


def time_opening(console, browser, repeats):
    """From the start of the navigation, in a new profile, until the graph, the timeline and the chat are painted."""
    for _ in range(repeats):
        page = new_page(browser)
        page.goto(console.url)
        page.locator(".bar").first.wait_for()
        page.wait_for_timeout(1000)
        yield page.evaluate("Math.max(painted.open, painted['merged t0']) - performance.timeOrigin / 1000")
        page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=50_000, help="how many the long run gets")
    parser.add_argument("--repeats", type=int, default=10, help="how often it is opened")
    options = parser.parse_args()
    if not find_browser():
        sys.exit(NO_BROWSER)
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder).resolve())
        try:
            with chromium(project.env["HOME"]) as browser:
                run = time_events(project, Console(project), browser)
                project.close()
                lengthen(project, run, options.events)
                opening = time_opening(Console(project), browser, options.repeats)
                report(f"a run with {options.events:,} more events opens", opening, "1000 ms")
        finally:
            project.close()


if __name__ == "__main__":
    main()
