"""A run orders the worktrees that its jobs will use, and no more."""

import pytest

from callboard.bus.jobs import Stock
from callboard.bus.work import Assignment, Delegation, Flags
from callboard.rules.run.admission import admit
from callboard.rules.run.state import Run
from callboard.rules.run.stocking import stock_for_the_plan

LEAD_AND_CHECKS = 2


def independent(count):
    return [Assignment(id=f"t{number}", agent="dev", task="Write") for number in range(count)]


def chain(*roles):
    return [
        Assignment(id=f"t{number}", agent=role, task="Write", needs=(f"t{number - 1}",) if number else ())
        for number, role in enumerate(roles)
    ]


def run_of(at_once):
    run = Run(address="run/r1")
    run.config = run.config.but(flags=Flags(parallel=at_once))
    return run


def ordered(run):
    return [post.message.count for post in run.posts if isinstance(post.message, Stock)]


def test_before_the_plan_only_the_first_turns_are_provided_for():
    run = run_of(4)
    stock_for_the_plan(run, None)
    assert ordered(run) == [LEAD_AND_CHECKS + 4]


@pytest.mark.parametrize(
    ("tasks", "authors", "reviewers"),
    [
        (independent(1), 1, 1),
        (independent(4), 4, 4),
        (independent(30), 8, 4),
        (chain(*["dev"] * 6), 2, 1),
        (chain("dba", "dev", "writer"), 3, 1),
    ],
)
def test_the_plan_says_how_many_more_are_made(tasks, authors, reviewers):
    run = run_of(4)
    admit(run, Delegation(tasks=tuple(tasks)))
    assert ordered(run) == [LEAD_AND_CHECKS + authors + reviewers]
