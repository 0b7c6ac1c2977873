import re

import pytest

from support.exporters import Receiver, attributes
from support.project import FAIL, PASS, plans, task, until


@pytest.fixture
def receiver():
    with Receiver() as made:
        yield made


def follow(project, receiver, *flags):
    command = project.start("traces", "--endpoint", receiver.url, *flags)
    until(lambda: command.out)
    return command


def test_a_run_is_one_trace_of_tasks_turns_and_gates_at_the_events_own_times(project, receiver):
    usage = {"input_tokens": 100, "cache_read_tokens": 40, "output_tokens": 10, "cost_usd": 0.25}
    project.script({"work": {"usage": usage}, "fix": {"write": {"a.txt": "better\n"}}, "review": [FAIL, PASS]})
    result = project.run_plan([task("a")]).exits(0)
    project.call("traces", "--endpoint", receiver.url, "--once").exits(0)
    paths = {receiver.path(span) for span in receiver.spans}
    assert paths - {"run > check"} == {
        "run",
        "run > task",
        "run > turn validate",
        *(
            f"run > task > turn {step}{below}"
            for step in ("work", "fix")
            for below in ("", " > check", " > gate review", " > gate review > turn review")
        ),
    }
    assert len({span.trace_id for span in receiver.spans}) == 1 and receiver.services == {"callboard"}

    def seconds(span):
        return pytest.approx([span.start_time_unix_nano / 1e9, span.end_time_unix_nano / 1e9], abs=1e-5)

    (run,), (work,), gates = map(receiver.named, ("run", "turn work", "gate review"))
    assert [result.events(kind)[0]["time"] for kind in ("run:started", "run:finished")] == seconds(run)
    assert [row["time"] for row in result.events("agent:status") if row["step"] == "work"] == seconds(work)
    reviewing = [row["time"] for row in result.events("task:state") if row["state"] == "reviewing"]
    assert [reviewing[1], result.events("gate:verdict")[1]["time"]] == seconds(gates[1])
    assert [gate.status.code for gate in gates] == [run.status.STATUS_CODE_ERROR, run.status.STATUS_CODE_UNSET]
    assert attributes(run)["callboard.outcome"] == "landed"
    assert attributes(work).items() >= {"callboard.cost_usd": 0.25, "gen_ai.usage.input_tokens": 140}.items()
    fix = attributes(receiver.named("turn fix")[0])
    assert fix["callboard.priced"] is False and "callboard.cost_usd" not in fix
    assert b"swallowed" not in receiver.bodies and b"Write a.txt" not in receiver.bodies


def test_a_restarted_exporter_goes_on_in_the_same_trace_with_no_span_twice(project, receiver):
    project.script({"plan": plans(task("a"))})
    project.call("run", "Write a file").exits(3)
    first = project.call("traces", "--endpoint", receiver.url, "--once").exits(0)
    project.call("resume", "--yes").exits(0)
    second = follow(project, receiver, "--after", re.search(r"--after (\d+)", first.err)[1])
    until(lambda: receiver.named("run resumed"))
    second.process.terminate()
    assert "--after" in second.wait().exits(0).err
    assert receiver.path(receiver.named("turn work")[0]) == "run > run resumed > task > turn work"
    with Receiver() as whole:
        project.call("traces", "--endpoint", f"{whole.url}/v1/traces", "--once").exits(0)
    assert receiver.spans == whole.spans


def test_spans_wait_for_a_receiver_that_refuses_and_the_past_is_not_sent_unasked(project, receiver):
    project.run_plan([task("old")]).exits(0)
    receiver.status = 500
    follow(project, receiver)
    project.script({"review": FAIL, "fix": {"sh": "echo more >> a.txt"}})
    project.run_plan([task("a")]).exits(1)
    until(lambda: receiver.refusals)
    receiver.status = 200
    until(lambda: receiver.named("run"))
    (failed,) = receiver.named("task")
    assert attributes(failed)["callboard.task"] == "a" and failed.status.message.startswith("failed")
    assert "limit:reached" in [note.name for note in failed.events]
    assert sum(span.name.startswith("turn") for span in receiver.spans) == len(project.turns(task="a"))
    receiver.status = 500
    assert receiver.url in project.call("traces", "--endpoint", receiver.url, "--once").exits(1).err


@pytest.mark.parametrize("endpoint", ["127.0.0.1:1", "grpc://127.0.0.1:1", "", "http://me:secret@127.0.0.1:1"])
def test_an_endpoint_that_cannot_be_used_is_refused(project, endpoint):
    error = project.call("traces", "--endpoint", endpoint).exits(2).err
    assert "--endpoint" in error and "secret" not in error
