"""How long the commands that serve take to be ready, and the demo to finish."""

from .figures import Row, spread
from .stage import CALLBOARD, Stage, timed, until


def measure(plan):
    samples = [_once() for _ in range(plan.repeats)]
    for name in samples[0]:
        yield Row(name, spread([sample[name] for sample in samples], "s"))


def _once():
    with Stage(lead=0, work=0, review=0) as stage, stage.client() as client:
        invite, output, seconds = stage.folder / "node.invite", stage.folder / "output", {}

        def ready(name, condition, *arguments):
            seconds[name] = timed(lambda: (stage.start(CALLBOARD, *arguments), until(condition, every=0.005)))

        def says(text):
            return lambda: text in output.read_text()

        ready("`hub`, to its address", says("tcp://"), "hub", "--listen", "tcp://127.0.0.1:0", "--no-local-node")
        seconds["`invite`"] = timed(lambda: stage.call(CALLBOARD, "invite", "node", "--out", invite))
        ready("`node`, until the hub lists it", lambda: client.team().nodes, "node", "--invite", invite)
        page = {"id": "page", "agent": "frontend-dev", "task": "Write the page"}
        (stage.repo / "dist").mkdir()
        (stage.repo / "dist/index.html").write_text("<p>A page</p>\n")
        stage.call("git", "add", "-A")
        stage.call("git", "commit", "-q", "-m", "Add a page")
        stage.run([page])
        ready("`preview`, to its address", says("http://"), "preview", "--no-open")
        seconds["`demo --fast`"] = timed(
            lambda: stage.call("env", f"TMPDIR={stage.folder}", CALLBOARD, "demo", "--fast")
        )
        return seconds
