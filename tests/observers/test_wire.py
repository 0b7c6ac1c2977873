import base64
import json
import re
import runpy
import signal
import sys
from pathlib import Path

import msgpack
import pytest
import zmq
from jsonschema import Draft202012Validator

from callboard.bus.codec import PROTOCOL
from callboard.bus.jobs import CHUNK_BYTES, HEARTBEAT_SECONDS, LEASE_SECONDS, LOST_SECONDS
from callboard.bus.journal import PAGE_BYTES, PAGE_EVENTS
from callboard.config import MAX_MESSAGE_BYTES
from support.project import FAIL, PASS, Command, task, until
from support.servers import invite, listen

DOCS = Path(__file__).parents[2] / "docs"


def example(project, page, *arguments):
    code = re.search(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[1]
    project.commands.append(Command([sys.executable, "-c", code, *map(str, arguments)], project.repo, project.env))
    return project.commands[-1]


def test_the_schema_and_the_reference_tables_follow_the_models():
    for path, text in runpy.run_path(str(DOCS / "write_wire.py"))["files"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `python docs/write_wire.py`"


def test_the_stated_limits_are_the_real_ones():
    limits = (DOCS / "wire.md").read_text(encoding="utf-8").partition("## Limits")[2].partition("##")[0]
    stated = [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", limits)]
    sizes = [MAX_MESSAGE_BYTES, PAGE_EVENTS, PAGE_BYTES, CHUNK_BYTES]
    assert stated == [*sizes, LOST_SECONDS, HEARTBEAT_SECONDS, LEASE_SECONDS]


def test_the_manuals_subscribers_follow_a_run(project):
    project.script({"review": [FAIL, PASS], "fix": {"write": {"a.txt": "better\n"}}})
    listen(project)
    observer = invite(project, "observer")
    typed = [example(project, "events.md"), example(project, "events.md", observer)]
    raw = example(project, "wire.md", observer)
    result = project.run_plan([task("a")]).exits(0)
    for each in (*typed, raw):
        until(lambda each=each: "landed" in each.out or each.process.poll() is not None)
        assert each.process.poll() is None, each.wait().err
    (failed, passed), (end,) = result.events("gate:verdict"), result.events("run:finished")
    for each in typed:
        assert each.out.splitlines() == [
            f"{failed['seq']} a review {tuple(failed['issues'])}",
            f"{passed['seq']} a review passed",
            f"{end['seq']} {end['run']} landed",
        ]
    verdicts = [f"{verdict['seq']} gate:verdict a" for verdict in (failed, passed)]
    assert raw.out.splitlines() == [*verdicts, f"{end['seq']} run:finished landed"]
    assert "role node" in example(project, "wire.md", invite(project, "node")).wait().exits(1).err


def test_real_frames_fit_the_schema_and_wrong_ones_do_not(project):
    schema = json.loads((DOCS / "wire.schema.json").read_text(encoding="utf-8"))
    Draft202012Validator.check_schema(schema)
    validator, tags = Draft202012Validator(schema), set()

    def fits(frame):
        tags.add(frame[2])
        return validator.is_valid(json.loads(json.dumps(frame, default=lambda data: base64.b64encode(data).decode())))

    def hear(wanted):
        while True:
            assert hub.poll(30_000)
            frames = [msgpack.unpackb(part) for part in hub.recv_multipart()]
            assert all(map(fits, frames)), frames
            if found := [frame for frame in frames if frame[2] == wanted]:
                return found[0][3]

    def ask(tag, wanted, **fields):
        frame = [PROTOCOL, f"id-{tag}", tag, fields]
        assert fits(frame)
        hub.send(msgpack.packb(frame))
        return hear(wanted)

    listen(project)
    project.run_plan([task("a")]).exits(0)
    with zmq.Context() as context, context.socket(zmq.DEALER) as hub:
        hub.routing_id = project.places.socket_key()
        hub.connect(project.places.socket)
        for packed in ask("ReadEvents", "EventPage")["frames"]:
            assert fits([PROTOCOL, "", *msgpack.unpackb(packed)]), msgpack.unpackb(packed)
        assert ask("ShowRun", "RunView")["outcome"] == "landed"
        ask("ShowRuns", "RunLines")
        ask("ShowActions", "Actions", all=True)
        ask("ShowTeam", "TeamView")
        ask("Decide", "Refused", id="none", approved=True)
        ask("Heartbeat", "Ok", node="by-hand", boot="1", leases=[], slots=8)
        ask("StartRun", "Ticket", flags={}, plan=json.dumps([task("b"), task("c")]))
        assert hear("Lease")["job"]["run"]
    assert {"GateVerdict", "RunFinished", "Lease"} <= tags
    for wrong in (
        [PROTOCOL + 1, "", "Ping", {}],
        [PROTOCOL, "", "NoSuchMessage", {}],
        [PROTOCOL, "", "Decide", {"id": "x"}],
        [PROTOCOL, "", "RunFinished", {"outcome": "won"}],
        [PROTOCOL, "a b", "Ping", {}],
        [PROTOCOL, "", "Ping"],
    ):
        assert not fits(wrong), wrong


@pytest.mark.parametrize("remote", [False, True], ids=["local", "by invite"])
def test_a_stalled_subscriber_holds_up_no_run_and_catches_up_with_no_gap(project, remote):
    project.configure("gates = []\n[limits]\nmax_delegations = 120", check="")
    project.script({"work:first": {"wait": "go"}, "work": {"write": {}, "say": "Nothing to change. " * 200}})
    listen(project)
    flags = ["--invite", invite(project, "observer")] if remote else []
    watcher = project.start("events", "--all-runs", "--follow", "--json", *flags)
    job = project.start_plan([task("first"), *(task(f"t{n}", needs=["first"]) for n in range(119))], "--parallel", 4)
    until(lambda: '"working"' in watcher.out)
    watcher.process.send_signal(signal.SIGSTOP)
    project.cue()
    last = job.wait().exits(0).rows[-1]["seq"]
    assert last - watcher.out.count("\n") > PAGE_EVENTS
    watcher.process.send_signal(signal.SIGCONT)
    until(lambda: watcher.out.count("\n") >= last)
    assert [json.loads(line)["seq"] for line in watcher.out.splitlines()[:last]] == list(range(1, last + 1))
