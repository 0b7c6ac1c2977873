"""What becomes of work that has started ahead."""

from callboard.bus.work import Assignment, Change, Spend
from callboard.rules.run import ahead
from callboard.rules.run.state import Run
from callboard.rules.run.task import Attempt, Task


def with_b_ahead_of_a(state_of_a):
    def written(id, base, **more):
        return Attempt(base=base, commit=id, change=Change(base=base, commit=id, tree=id, files=(id,)), **more)

    a = Task(assignment=Assignment(id="a", agent="dev", task="A"), area="team", state=state_of_a)
    b = Task(assignment=Assignment(id="b", agent="dev", task="B", needs=("a",)), area="team", state="ahead")
    tasks = {"a": a.but(attempt=written("a", "c0")), "b": b.but(attempt=written("b", "a", stands_on={"a": "a"}))}
    return Run(address="run/r1", tasks=tasks)


def test_it_is_carried_onto_the_work_of_a_handoff_that_has_replaced_what_it_started_from():
    run = with_b_ahead_of_a("completed")
    ahead.settle(run)
    assert run.tasks["b"].attempt.behind and run.tasks["b"].instruction.why == "needs"


def test_a_turn_onto_a_revision_that_then_fails_is_counted_as_waste_once():
    run = with_b_ahead_of_a("failed")
    run.spend = {"task:b": Spend(turns=2), "carried:b": Spend(turns=1)}
    assert ahead.waste(run).turns == 2
