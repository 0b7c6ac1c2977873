import socket
import subprocess
import sys

import psutil
import pytest
from prometheus_client import generate_latest

from callboard.bus import events
from callboard.observers.metrics import MOST_VALUES, Metrics
from support.exporters import Exporter, total
from support.project import FAIL, PASS, task, until
from support.servers import fetch


def counted(*stream):
    metrics = Metrics()
    for seq, event in enumerate(stream, 1):
        metrics.count(event.but(seq=event.seq or seq, time=float(seq)))
    return generate_latest(metrics.registry).decode()


def test_a_run_is_counted_while_it_goes_and_the_same_after_a_restart(project):
    project.configure("start_ahead = false")  # or d may take one more turn, to catch up with the fix of a
    priced = {"input_tokens": 100, "output_tokens": 10, "cost_usd": 0.25}
    project.script(
        {
            "work": {"wait": "go", "usage": priced},
            "fix": {"write": {"a.txt": "better\n"}, "usage": {"input_tokens": 7}},
            "review:a": [FAIL, PASS],
        }
    )
    value = Exporter(project)
    assert value("turns_total") == value("spend_usd_total") == 0
    job = project.start_plan([task("a"), task("b"), task("c"), task("d", needs=["a"])])
    until(lambda: value("turns_running", step="work") == 2 and value("approvals_pending", action="parallelize"))
    assert [value("tasks", state=state) for state in ("working", "queued", "pending")] == [2, 1, 1]
    until(lambda: (value("runs_live"), value("nodes"), value("node_jobs")) == (1, 1, 2))
    project.cue()
    job.wait().exits(0)
    until(lambda: value("runs_finished_total", outcome="landed"))
    project.call("resume").exits(0)
    for each in (value, Exporter(project)):
        until(lambda each=each: each("event_seq") == project.client().team().seq)
        assert each("runs_finished_total") == 1 and each("tasks_done_total", state="merged") == 4
        assert each("turns_total") == each("turn_seconds_count") == len(project.turns())
        assert [each("verdicts_total", gate="review", result=result) for result in ("passed", "failed")] == [4, 1]
        assert each("retries_total", cause="review") == 1 and each("checks_total", scope="task") == 5
        assert each("spend_usd_total") == 1.0 and each("unpriced_turns_total") == len(project.turns()) - 4
        assert [each("tokens_total", kind="input", priced=priced) for priced in ("yes", "no")] == [400, 7]
        assert each("runs_live") == each("tasks") == each("turns_running") == each("approvals_pending") == 0
    assert project.client().status().run not in fetch(value.url)


def test_a_node_that_dies_under_two_runs_is_one_restart(project):
    project.script({"work": {"wait": "go"}})
    value, client = Exporter(project), project.client()
    runs = [client.run(plan=[task(id)]) for id in "ab"]
    until(lambda: len(project.turns("work")) == 2)
    project.node().kill()
    until(lambda: len(project.turns("work")) == 4)
    project.cue()
    assert [run.wait().outcome for run in runs] == ["landed", "landed"]
    until(lambda: value("runs_finished_total") == 2)
    assert len(list(client.subscribe(types=["actor:restarted"], after=0, wait=False))) == 2
    assert value("restarts_total", actor="node") == value("node_changes_total", change="lost") == 1


def test_the_same_thing_happening_twice_is_counted_twice():
    crash = events.ActorRestarted(actor="queue", reason="boom")
    text = counted(*(crash.but(run=run) for run in "abab"), crash.but(run="c", seq=9))
    assert total(text, "restarts_total", actor="queue") == 3


def test_series_stay_bounded_whatever_the_events_name():
    def series(count):
        verdicts = (events.GateVerdict(gate=f'g"\n{n}', passed=True, run=f"r{n}", task=f"t{n}") for n in range(count))
        usage = (events.UsageReported(area=f"a{n}", step="work", cost_usd=1, agent=f"x{n}") for n in range(count))
        text = counted(*verdicts, *usage)
        assert total(text, "verdicts_total") == total(text, "spend_usd_total") == count
        return len(text.splitlines())

    assert series(2 * MOST_VALUES) == series(20 * MOST_VALUES)


@pytest.mark.parametrize("cost", [-1.0, float("nan")])
def test_a_senseless_price_does_not_spoil_the_sum(cost):
    usage = events.UsageReported(area="team", step="work", cost_usd=2)
    assert total(counted(usage, usage.but(cost_usd=cost)), "spend_usd_total") == 2


def test_it_listens_on_loopback_only_and_ends_cleanly(project):
    command = Exporter(project).command
    sockets = psutil.Process(command.process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"]
    command.process.terminate()
    command.wait().exits(0)


def test_a_port_in_use_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in project.call("metrics", "--port", port).exits(1).err


@pytest.mark.parametrize(
    ("module", "words"),
    [
        ("prometheus_client", ["metrics"]),
        ("opentelemetry", ["traces", "--endpoint", "http://127.0.0.1:1"]),
        ("ray", ["ray", "--invite", "none", "--nodes", "1"]),
    ],
)
def test_a_missing_extra_is_named(project, module, words):
    without = f"import sys; sys.modules[{module!r}] = None; from callboard.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", without, *words], cwd=project.repo, env=project.env, capture_output=True, text=True
    )
    assert done.returncode == 2 and f"callboard[{words[0]}]" in done.stderr and done.stderr.count("\n") == 1
