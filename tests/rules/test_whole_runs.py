"""Seeded runs through all the rules at once. The promises themselves are asserted in `support.simulation`."""

import os
from collections import Counter

import pytest

from callboard.rules.run.task import BUSY, DONE
from support.simulation import World

SEEDS = int(os.environ.get("CALLBOARD_TEST_SEEDS", "300"))


def play(seed):
    """A user who answers what is asked, and now and then gives feedback, merges or reverts."""
    world = World(seed)
    world.begin()
    for _ in range(8):
        outcome, run = world.play(), world.run
        if run.cause.kind == "landed":
            on_branch = {task for task, _ in world.commits[world.head]}
            assert all(task.state in DONE for task in run.tasks.values())
            assert all((task.id in on_branch) == (task.state == "merged") for task in run.tasks.values())
        merged = [task for task in run.tasks.values() if task.state == "merged" and not task.landed]
        world.decide(approved=world.rng.random() < 0.85)
        if outcome in ("landed", "answered") and world.rng.random() < 0.7:
            break
        if merged and world.rng.random() < 0.15 and not any(task.state in BUSY for task in run.tasks.values()):
            world.resume("revert", max(merged, key=lambda task: task.merged_at).id)
        elif merged and (outcome == "ready" or world.rng.random() < 0.2):
            world.resume("merge")
        else:
            world.resume(
                "say"
                if run.cause.kind in ("question", "task_blocked") or outcome in ("landed", "answered")
                else world.rng.choice(["resume", "resume", "go_on"])
            )
    world.play()
    return world


@pytest.mark.parametrize("part", range(4))
def test_every_run_ends_within_its_limits_and_lands_only_what_was_judged(part):
    seen = Counter()
    for seed in range(part, SEEDS, 4):
        try:
            world = play(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        seen.update({getattr(event, "outcome", None) or getattr(event, "limit", None) for event in world.events})
        seen.update(+world.habits)
    assert {"started ahead", "carried", "followed", "shared check", "split"} <= set(seen)
    bitten = {"max_depth", "max_delegations", "budget_usd", "max_retries", "max_review_rounds", "max_parallel"}
    assert {"landed", "failed", "waiting", "stopped", "ready", *bitten} <= set(seen)
