"""The backlog's rule, with no process and no socket."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callboard.bus import backlog as b
from callboard.bus.events import BacklogFinished
from callboard.bus.messages import Grant, Group, RunEnded, Tick
from callboard.bus.work import Flags, Spend
from callboard.rules.backlog.lists import read_list
from callboard.rules.backlog.rule import rule
from callboard.rules.backlog.state import Backlog
from callboard.rules.state import step


class Driven:
    def __init__(self):
        self.state = Backlog(address="backlog")
        self.sent = []
        self.now = 0.0

    def tell(self, message):
        self.state, posts = step(rule, self.state, message, self.now)
        self.sent += [post.message for post in posts]
        for start in (post.message for post in posts if isinstance(post.message, b.StartItem)):
            self.tell(b.ItemStarted(item=start.item.id, run=f"run{start.item.id}"))

    def all(self, kind):
        return [message for message in self.sent if isinstance(message, kind)]

    def add(self, count):
        self.tell(b.AddItems(found=b.Wishes(wishes=(b.Wish(request="Do it", staffing=b.Staffing()),) * count)))

    def begin(self, name="night", width=2, budget=100.0, watch=False):
        group = Group(name=name, width=width, budget_usd=budget)
        shift = b.Shift(group=group, flags=Flags(), branch="main", watch=watch, poll_seconds=60)
        self.tell(Grant(run="backlog", env={}, copies={}))
        self.tell(b.BeginShift(ticket=name, shift=shift))

    def end(self, item, outcome="landed", usd=1.0):
        self.tell(
            RunEnded(
                run=item.run,
                outcome=outcome,
                reason="",
                spend=Spend(turns=item.spend.turns + 1, usd=item.spend.usd + usd),
            )
        )

    def crash(self):
        self.state.env = None


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(0, 12), st.integers(1, 4), st.integers(1, 15), st.data())
def test_each_item_starts_once_within_the_cap_and_the_budget_whatever_crashes(count, width, budget, data):
    driven = Driven()
    driven.add(count)
    driven.begin(width=width, budget=float(budget))
    outcomes = []
    while running := driven.state.running():
        assert len(running) <= width
        started = len(driven.all(b.StartItem))
        crashes = data.draw(st.booleans())
        if crashes:
            driven.crash()
        outcomes.append(data.draw(st.sampled_from(["landed", "failed", "waiting"])))
        driven.end(data.draw(st.sampled_from(running)), outcomes[-1])
        if crashes:
            assert len(driven.all(b.StartItem)) == started
            driven.begin(name="again", width=9, budget=99.0)
        assert len(outcomes) < budget or len(driven.all(b.StartItem)) == started
    assert [start.item.id for start in driven.all(b.StartItem)] == [str(n + 1) for n in range(len(outcomes))]
    assert len(outcomes) >= min(count, budget)
    (finished,) = driven.all(BacklogFinished)
    left = len(outcomes) < count or "waiting" in outcomes
    assert finished.outcome == ("waiting" if left else "failed" if "failed" in outcomes else "done")
    assert sum(finished.counts.values()) == count and (finished.cost_usd or 0) == len(outcomes)


def test_a_new_shift_takes_up_what_waited_and_counts_only_its_own_spend():
    driven = Driven()
    driven.add(2)
    driven.begin()
    for item, outcome in zip(driven.state.running(), ["failed", "waiting"], strict=True):
        driven.end(item, outcome, usd=5.0)
    driven.begin(name="morning")
    (item,) = driven.state.running()
    driven.end(item, usd=0.5)
    last = driven.all(BacklogFinished)[-1]
    assert (item.id, last.outcome, last.counts, last.cost_usd) == ("2", "done", {"landed": 1}, 0.5)


def test_a_watch_asks_once_a_period_and_takes_an_issue_once_even_after_its_item_is_removed():
    driven = Driven()
    driven.begin(watch=True)
    found = b.Polled(found=b.Wishes(wishes=(b.Wish(request="Issue", staffing=b.Staffing(), issue=7),)))
    for driven.now in (0, 1, 2):
        driven.tell(Tick())
    driven.tell(found)
    driven.end(driven.state.running()[0])
    driven.tell(b.RemoveItem(id="1"))
    for driven.now in (30, 63):
        driven.tell(Tick())
    driven.tell(found)
    assert (len(driven.all(b.Poll)), len(driven.all(b.StartItem)), driven.all(BacklogFinished)) == (2, 1, [])


def test_an_item_that_cannot_start_is_left_unstarted_and_the_rest_go_on():
    driven = Driven()
    driven.add(2)
    driven.begin(width=1)
    driven.tell(b.ItemRefused(item="1", reason="There is no such agent."))
    driven.end(driven.state.running()[0])
    assert driven.all(BacklogFinished)[0].counts == {"landed": 1, "unstarted": 1}


@pytest.mark.parametrize(
    "text, requests",
    [
        (
            "# To do\r\n\r\nSome prose.\r\n\r\n- One\r\n* [ ] Two\r\n- [X] Done\r\n  detail\r\n3) Three\r\n",
            "One|Two|Three",
        ),
        ("- One\n  - detail\n\n  more\n- Two\ngoes on\n\nA closing remark\n", "One\n- detail\n\nmore|Two\ngoes on"),
        ("- One\n\t- detail\n---\n-\n- [ ]\n", "One\n- detail"),
        ("- One\n```\n- code\n# too\n```\n- Two", "One\n```\n- code\n# too\n```|Two"),
        ("---\r\ntags:\r\n- todo\r\n---\r\n- [] One\r\n<!--\r\n- Later\r\n-->\r\n- Strip `<!--`", "One|Strip `<!--`"),
        ("- [-] Dropped\n- ~~Given up~~\n  why\n- ~~Old~~ New", "~~Old~~ New"),
        ("- Strip <!-- from pages\n- Two <!-- a remark -->", "Strip <!-- from pages|Two"),
        ("  - One\n  - Two", "One|Two"),
        ("# Plain\nFirst line\n\nSecond line\n", "First line|Second line"),
    ],
)
def test_a_list_is_read_as_people_write_it(text, requests):
    assert "|".join(read_list(text)) == requests
