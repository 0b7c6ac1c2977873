"""Which reviewer gets which work. A conversation goes on only in the seat that began it."""

from callboard.bus.jobs import Done, Result, Turn
from callboard.bus.messages import Hear, ReviewComing
from callboard.bus.work import Brief, Change
from callboard.config import Limits
from callboard.rules.gate import Gate, rule


def coming(task):
    change = Change(base="c0", commit="c1", tree="t1")
    return ReviewComing(
        task=task,
        members=("reviewer",),
        cap=None,
        area="team",
        brief=Brief(),
        base="c0",
        change=change,
        limits=Limits(),
    )


def hear(gate, task):
    rule(gate, Hear(**dict(coming(task))))
    turn = gate.posts[-1].message
    assert isinstance(turn, Turn)
    return turn


def answer(gate, turn, verdict):
    rule(gate, Done(job=turn.id, task=turn.task, result=Result(text=f"VERDICT: {verdict}")))


def after_objections(*verdicts):
    gate = Gate(address="gate/r1/review")
    turns = [hear(gate, task) for task in "ab"]
    for turn, verdict in zip(turns, verdicts, strict=True):
        answer(gate, turn, verdict)
    return gate


def test_a_fix_goes_to_the_reviewer_that_objected():
    assert hear(after_objections("PASS", "FAIL"), "b").agent == "reviewer-2"


def test_other_work_spares_that_reviewer_if_another_is_free_or_can_be_readied():
    gate = after_objections("FAIL", "PASS")
    assert hear(gate, "c").agent == "reviewer-2"
    rule(gate, coming("d"))
    assert [hear(gate, task).agent for task in "da"] == ["reviewer-3", "reviewer"]


def test_no_review_waits_for_the_sake_of_a_conversation():
    gate = after_objections("FAIL", "FAIL")
    assert hear(gate, "c").agent == "reviewer"
    assert hear(gate, "a").agent != "reviewer"


def test_a_reviewer_that_is_free_again_by_the_end_of_the_check_gets_the_fix():
    gate = after_objections("FAIL", "FAIL")
    other = hear(gate, "c")
    rule(gate, coming("a"))
    answer(gate, other, "PASS")
    assert hear(gate, "a").agent == "reviewer"
