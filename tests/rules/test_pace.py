"""How long plans take and how often the check runs, on a virtual clock. Work takes 4 s, a review 2 s, the check 4 s."""

import random
from dataclasses import replace

import pytest

from callboard.bus.messages import Interrupt, Interrupted, Reminder
from support.simulation import RUN
from support.timed import TimedWorld, Workload

EIGHT = Workload(((),) * 8, cap=4)
SIX = Workload(((),) * 6)
CHAIN = Workload(((), (0,), (1,), (2,)))


def first(*tasks):
    return frozenset((task, 1) for task in tasks)


def land(workload, **changes):
    return TimedWorld(replace(workload, **changes)).land()


@pytest.mark.parametrize(
    ("workload", "rejected", "seconds", "checks"),
    [
        (EIGHT, (), 16, 3),
        (SIX, (), 20, 4),
        (CHAIN, (), 24, 5),
        (EIGHT, ("t1", "t5"), 26, 5),
        (SIX, ("t1", "t5"), 30, 6),
        (CHAIN, ("t1",), 34, 7),
    ],
)
def test_a_plan_takes_no_longer_than_its_critical_path(workload, rejected, seconds, checks):
    world = land(workload, rejected=first(*rejected))
    assert world.seconds < seconds + 1 and world.checks <= checks


def test_the_tree_beneath_a_fix_is_checked_beside_the_fix_and_not_after_it():
    workload = replace(EIGHT, cap=8, check=20, rejected=first("t1"), spread=0.01, needs=((),) * 10)
    assert land(workload, names_tests=True).seconds < land(workload).seconds + 1


def test_work_is_not_checked_while_the_work_that_it_stands_on_is_suspected():
    world = land(CHAIN, needs=((), (), (1,)), check=20, broken=first("t1"), work=1)
    blamed = [what for _, _, what in world.timeline if what.startswith("check (again)")]
    assert blamed == ["check (again) t1"]


def test_a_task_is_carried_onto_work_that_was_revised_and_merged_during_its_turn():
    world = land(CHAIN, needs=((), (0,)), work=60, fix=4, rejected=first("t0"))
    assert world.turns["write", "t1"] == 2


class Restarted(TimedWorld):
    """Its hub is killed when work first waits for company, and so forgets its reminders."""

    killed = False

    def deliver(self, posts):
        if self.run.holding_since and not self.killed:
            self.killed = True
            posts = [post for post in posts if not isinstance(post.message, Reminder)]
            self.proceed(self.later(1, self.resume, "resume"))
        super().deliver(posts)


@pytest.mark.parametrize("kind", [TimedWorld, Restarted])
def test_work_that_has_passed_does_not_wait_without_end_for_a_slow_review(kind):
    world = kind(Workload(((),) * 3, cap=3, review=100, spread=3)).land()
    merged = [when for when, event in world.told if event.type == "worktree:merged"]
    passed = [when for when, event in world.told if event.type == "gate:verdict"]
    assert passed[1] - passed[0] > 30 and merged[0] - passed[0] < 21


class Slowing(TimedWorld):
    """Each check takes longer than the last, and the review of t2 takes very long."""

    def run_check(self, *arguments, **options):
        self.workload = replace(self.workload, check=self.workload.check + 0.5)
        return super().run_check(*arguments, **options)

    def turn(self, lease, turn):
        self.workload = replace(self.workload, review=100 if turn.task == "t2" else 2)
        return super().turn(lease, turn)


def test_it_waits_no_longer_than_four_checks_if_the_check_gets_slower_meanwhile():
    world = Slowing(Workload(((),) * 3, cap=3, rejected=first("t0"))).land()
    passed = next(when for when, event in world.told if event.type == "gate:verdict" and event.passed)
    merged = next(when for when, event in world.told if event.type == "worktree:merged")
    waited = merged - passed - world.workload.check
    assert waited < 4 * world.workload.check


@pytest.mark.parametrize("seed", range(40))
def test_every_plan_lands_and_wastes_at_most_two_turns_for_each_task_that_needs_another(seed):
    rng = random.Random(seed)
    needs = tuple(tuple(need for need in range(number) if rng.random() < 0.3) for number in range(rng.randint(3, 8)))
    tries = [(f"t{number}", turn) for number in range(len(needs)) for turn in (1, 2)]
    rejected = frozenset(each for each in tries if rng.random() < 0.25)
    broken = frozenset(each for each in tries if rng.random() < 0.15)
    workload = Workload(needs, cap=rng.choice([1, 2, 4]), check=rng.choice([0.4, 4, 20]), spread=2, seed=seed)
    world = land(workload, rejected=rejected, broken=broken, cores=2, names_tests=seed % 2 == 0)
    for number, needed in enumerate(needs):
        carried = [what for _, _, what in world.timeline if what == f"fix t{number} needs"]
        assert len(carried) <= (2 if needed else 0)


def test_a_task_has_not_started_while_its_first_turn_waits_for_a_slot():
    world = land(SIX, spread=0.3)
    started = {event.task: when for when, event in world.told if event.type == "task:started"}
    assert started == {what.split()[1]: when for when, _, what in world.timeline if what.startswith("work")}


def test_a_run_with_a_stopped_agent_ends_as_soon_as_the_others_have_finished():
    world = TimedWorld(Workload(((), ())))
    world.proceed(world.later(1, world.send, "supervisor", Interrupt(run=RUN, agent="dev")))
    world.proceed(world.later(1, world.send, f"run/{RUN}", Interrupted(agent="dev", tasks=("t0",))))
    world.follow_the_plan()
    assert world.run.cause.kind == "agent_stopped" and world.run.tasks["t1"].state == "merged"
    assert world.told[-1][0] == next(when for when, event in world.told if event.type == "worktree:merged")
