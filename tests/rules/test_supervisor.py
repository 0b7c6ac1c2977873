"""The supervisor's rule, one example at a time. The tests speak for the runs and for the node."""

from typing import get_args

import pytest

from callboard.bus import events
from callboard.bus.jobs import LOST_SECONDS, Cancel, Check, Done, Finished, Heartbeat, Lease, Result, Spent, Turn
from callboard.bus.messages import BudgetSpent, Charged, Close, Grant, Group, Halt, Halted, Open, Stuck, Tick
from callboard.bus.requests import Ok
from callboard.bus.work import Brief, Budget, Fault, Hire, RunConfig, Usage
from callboard.config import Settings
from callboard.rules.routing.roster import backend_name
from callboard.rules.state import Unexpected, step
from callboard.rules.supervisor import policy
from callboard.rules.supervisor.rule import rule
from callboard.rules.supervisor.state import Supervisor

FALLBACKS = {"claude": {"fallback": "codex"}, "codex": {"fallback": "claude"}}


class Bench:
    def __init__(self):
        self.state = Supervisor(address="supervisor")
        self.now = 1000.0
        self.sent = []
        self.boot = "first"
        self.beat()

    def send(self, message):
        self.state, posts = step(rule, self.state, message, self.now)
        self.sent += [post.message for post in posts]

    def beat(self, **fields):
        self.send(Heartbeat(node="local", boot=self.boot, leases=(*self.state.leases,), backends=("claude",), **fields))

    def open(self, run="r", width=2, settings=None, hires=None, **fields):
        config = RunConfig(settings=Settings.model_validate(settings or {}), hires=hires or {})
        budgets = (Budget(area="", setting="budget_usd", amount=25),)
        self.send(Grant(run=run, env={}, copies={}))
        self.send(Open(run=run, config=config, budgets=budgets, width=width, spent={}, **fields))

    def ask(self, id, step="work", run="r", area="team", **fields):
        about = {"id": id, "run": run, "reply_to": f"run/{run}", "agent": id, "seat": id, "conversation": id}
        if step == "check":
            self.send(Check(commit="c", **about))
        else:
            self.send(
                Turn(commit="c", step=step, role="dev", area=area, template="t", brief=Brief(), **about, **fields)
            )

    def lease(self, job):
        return [lease for lease in self.of(Lease) if lease.job.id == job][-1]

    def end(self, job, **result):
        self.send(Finished(node="local", lease=self.lease(job).id, result=Result(**result)))

    def ticks(self, count):
        for _ in range(count):
            self.now += 1
            self.send(Tick())
            self.beat()

    def wait_out(self):
        """Returns the length of the pause."""
        seconds = self.of(events.TaskRetrying)[-1].until - self.now
        self.now += seconds - 0.5
        self.beat()
        assert not self.running
        self.now += 0.5
        self.beat()
        return seconds

    @property
    def running(self):
        return {record.job for record in self.state.leases.values()}

    def of(self, kind):
        return [message for message in self.sent if isinstance(message, kind)]

    def limits(self):
        return [event.limit for event in self.of(events.LimitReached)]


@pytest.fixture
def bench():
    return Bench()


def test_workers_and_reviewers_keep_to_the_width_and_checks_and_leads_wait_for_no_slot(bench):
    bench.open()
    for each in ("work", "review", "fix", "resolve", "check", "decide", "validate"):
        bench.ask(each, each)
    assert bench.running == {"work", "review", "check", "decide", "validate"}
    bench.end("check")
    bench.end("review")
    assert bench.running == {"work", "fix", "decide", "validate"}


def test_an_area_at_its_cap_holds_back_no_other_and_a_wider_cap_acts_at_once(bench):
    bench.open(width=3, caps={"qa": 1})
    for id, area in (("a", "qa"), ("b", "qa"), ("c", "team")):
        bench.ask(id, area=area)
    assert bench.running == {"a", "c"}
    bench.open(width=3, caps={"qa": 2})
    assert bench.running == {"a", "b", "c"}


def test_waiting_turns_start_by_rank_then_begun_work_then_in_order(bench):
    bench.open(width=1)
    for id, each, rank in (("first", "work", 0), ("a", "work", 0), ("b", "work", 0), ("c", "fix", 0), ("d", "work", 1)):
        bench.ask(id, each, rank=rank)
    while bench.running:
        bench.end(*bench.running)
    assert [lease.job.id for lease in bench.of(Lease)] == ["first", "d", "c", "a", "b"]


def test_a_group_has_one_width_and_one_budget_that_outlive_its_runs(bench):
    group = Group(name="night", width=1, budget_usd=4)
    for run in "ab":
        bench.open(run, group=group)
        bench.ask(run, run=run)
    assert bench.running == {"a"} and bench.lease("a").budget_usd == 2
    bench.end("a", usage=Usage(cost_usd=4))
    bench.send(Close(run="a"))
    bench.ticks(3)
    assert not bench.running
    assert [(each.budget.group, each.spent, each.stalled) for each in bench.of(BudgetSpent)] == [
        ("night", 4, False),
        ("night", 4, True),
    ]
    bench.open("b", group=group.but(budget_usd=6), resumed=True)
    assert bench.lease("b").budget_usd == 1


def test_a_turn_past_max_depth_never_starts(bench):
    bench.open(settings={"limits": {"max_depth": 2}})
    bench.ask("deep", depth=3)
    bench.ask("fine", depth=2)
    assert bench.running == {"fine"} and bench.limits() == ["max_depth"]
    assert [(done.job, done.result.fault) for done in bench.of(Done)] == [("deep", "depth")]


def test_a_run_that_only_chats_starts_none_of_its_work_and_is_not_stalled(bench):
    bench.open(starts="chat")
    for each in ("work", "validate", "chat", "check"):
        bench.ask(each, each)
    assert bench.running == {"chat", "check"}
    bench.end("chat")
    bench.end("check")
    bench.ticks(10)
    assert not bench.of(Stuck)


def test_a_lease_past_its_deadline_is_ended_and_a_sleep_does_not_count(bench):
    bench.open(settings={"limits": {"turn_timeout": 5, "max_retries": 0}})
    bench.ask("a")
    bench.now += 86400
    bench.ticks(2 * 5 + policy.GRACE_TICKS)
    assert not bench.of(Cancel)
    bench.ticks(1)
    assert bench.of(Cancel)
    bench.end("a", fault="cancelled")
    assert bench.of(Done)[0].result.fault == "overtime" and "turn_timeout" in bench.limits()


def test_a_stop_ends_even_if_the_node_never_ends_its_job(bench):
    bench.open()
    bench.ask("a")
    bench.send(Halt(run="r", token="t", drain=False))
    bench.ticks(policy.CANCEL_TICKS)
    assert not bench.of(Halted)
    bench.ticks(1)
    assert bench.of(Halted)


ESCALATED = "escalated"
HALTED = "halted"
ENDLESS = "endless"
EXAMPLES = {
    **dict.fromkeys(("error", "conversation", "too_large", "silence", "overtime"), (3, ESCALATED)),
    **dict.fromkeys(("share", "cancelled", "readied"), (20, ENDLESS)),
    "full": (4, ESCALATED),
    "lost": (6, ESCALATED),
    **dict.fromkeys(("server", "rate_limit"), (7, HALTED)),
    **dict.fromkeys(("quota", "login", "missing", "setup"), (1, HALTED)),
    "depth": (1, ESCALATED),
}


@pytest.mark.parametrize("fault", get_args(Fault))
def test_a_fault_that_keeps_coming_gets_its_tries_and_its_end(bench, fault):
    bench.open(settings={"limits": {"outage_timeout": 122}})
    bench.ask("a")
    tries = 0
    while bench.running and tries < 20:
        bench.end("a", fault=fault, text="It broke.", usage=Usage())
        tries += 1
        bench.now += policy.LONGEST_PAUSE_SECONDS
        bench.beat()
    end = ESCALATED if bench.of(Done) else HALTED if bench.of(Stuck) else ENDLESS
    assert (tries, end) == EXAMPLES[fault] and not bench.of(Charged)


def test_an_outage_is_waited_out_with_growing_pauses_and_resume_waits_anew(bench):
    settings = {"limits": {"max_retries": 0, "outage_timeout": 200}}
    bench.open(settings=settings)
    bench.ask("a")
    for pause in (2, 4, 8, 16, 32, 60, 60):
        bench.end("a", fault="server", text="Overloaded.")
        assert bench.wait_out() == pause
    bench.end("a", fault="server", text="Overloaded.")
    assert "Overloaded." in bench.of(Stuck)[0].cause.detail and bench.limits() == ["outage_timeout"]
    bench.open(settings=settings, resumed=True)
    bench.end("a", fault="server")
    assert bench.wait_out() == 2


def test_a_limit_is_waited_for_until_the_named_time_unless_that_is_days_away(bench):
    bench.open()
    bench.ask("a")
    bench.end("a", fault="rate_limit", retry_at=bench.now + 5 * 3600)
    assert bench.wait_out() == 5 * 3600
    bench.end("a", fault="server")
    assert bench.wait_out() == 2
    bench.end("a", fault="rate_limit", retry_at=bench.now + 3 * 86400)
    assert bench.of(Stuck) and bench.limits() == ["rate_limit_timeout"]


def backend(bench, job):
    return backend_name(bench.lease(job).config, job, "dev")


def test_a_fallback_takes_the_runs_turns_without_the_others_model_until_resume(bench):
    given = {"settings": {"backends": FALLBACKS, "agents": {"dev": {"model": "large"}}}}
    given["hires"] = {"b": Hire(name="b", role="dev", backend="claude", model="small")}
    bench.open(**given)
    bench.ask("a")
    bench.end("a", fault="quota")
    bench.ask("b")
    config = bench.lease("b").config
    assert backend(bench, "a") == backend(bench, "b") == "codex"
    assert config.hires["b"].model == config.settings.agent("b", "dev").model == ""
    bench.end("b", fault="quota")
    assert len(bench.of(Stuck)) == 1
    bench.open(**given, resumed=True)
    assert backend(bench, "b") == "claude"


def test_only_a_long_rate_limit_goes_to_the_fallback(bench):
    bench.open(settings={"backend": "claude", "backends": FALLBACKS})
    bench.ask("a")
    bench.end("a", fault="rate_limit", retry_at=bench.now + 30)
    assert bench.wait_out() == 30 and backend(bench, "a") == "claude"
    bench.end("a", fault="rate_limit", retry_at=bench.now + 3600)
    assert bench.running and backend(bench, "a") == "codex"


def test_what_a_lost_turn_had_reported_is_charged_once_before_it_starts_again(bench):
    bench.open()
    bench.ask("a")
    lease = bench.lease("a").id
    bench.send(Spent(node="local", lease=lease, usage=Usage(cost_usd=20)))
    for _ in range(LOST_SECONDS + 1):
        bench.send(Tick())
    bench.boot = "second"
    for _ in range(2):
        bench.beat(reported={lease: Usage(cost_usd=30)})
    assert [charged.usage.cost_usd for charged in bench.of(Charged)] == [20, 10] and not bench.running


def test_a_message_that_is_not_for_the_supervisor_is_an_error(bench):
    with pytest.raises(Unexpected):
        bench.send(Ok())
