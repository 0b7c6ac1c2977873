"""Scores the router on labelled tasks and, with --lead, the team lead's own picks.

The tasks in routing.jsonl are model-written and model-labelled, and the router was tuned on them.
--lead costs one turn a task, on the backend that this folder's settings name or the first one installed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from callboard.backends import catalogue as backends
from callboard.backends.protocol import Launch, Prompt
from callboard.bus.work import Assignment, Brief, Spend
from callboard.config import MAX_PLAN_BYTES, Settings, load_settings, read_text
from callboard.errors import CallboardError
from callboard.prompts import catalogue
from callboard.prompts.render import load_overrides, render
from callboard.rules.replies.assignments import read_delegation
from callboard.rules.replies.markup import Unreadable
from callboard.rules.routing.picking import closest, pick


class Deaf:
    """A listener that keeps nothing and permits nothing."""

    def text(self, chunk): ...
    def tool(self, call, intent, done): ...
    def usage(self, so_far): ...
    def remember(self, memo): ...
    def permit(self, tool, detail, command):
        return False


def score_router(cases, settings, misses):
    began = time.perf_counter()
    roles, vocabulary = catalogue.roles(settings), catalogue.vocabulary(settings)
    picks = [pick(case["task"], roles, vocabulary) for case in cases]
    seconds = time.perf_counter() - began
    sure = [choice.agent in case["accept"] for choice, case in zip(picks, cases, strict=True) if choice.sure]
    print(
        f"router, {len(roles)} roles: sure of {len(sure) / len(cases):.0%} of {len(cases)} tasks, "
        f"right on {sum(sure) / max(len(sure), 1):.0%} of those, in {seconds:.2f} s with loading"
    )
    for choice, case in zip(picks, cases, strict=True):
        if misses and not (choice.sure and choice.agent in case["accept"]):
            print(f"  {'wrong ' if choice.sure else 'unsure'} {case['task']!r} -> {choice.agent}: {choice.why}")


def score_lead(cases, settings, backend_name, misses):
    root = Path.cwd()
    own = load_settings(root)
    lead = own.agent("team-lead", "team-lead")
    name, backend = backends.resolve(own, backend_name or lead.backend, os.environ)
    backends.require(name, backend, os.environ, root)
    roles, overrides = catalogue.roles(settings), load_overrides(root)
    brief = Brief(role="team-lead", instructions=catalogue.role(own, "team-lead").instructions, roster=roles)
    turn = {"CALLBOARD_STEP": "assign", "CALLBOARD_AGENT": "team-lead", "CALLBOARD_ROLE": "team-lead"}
    right, spend = 0, Spend()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        subprocess.run(["git", "init", "-q", folder / "repo"], check=True, env=env)
        launch = Launch(name, backend, folder / "repo", env, "read", folder / "own", folder / "records", lead.model)
        for case in cases:
            task = Assignment(agent="", task=case["task"])
            prompt = render("leader-pick", brief.but(task=task), resumed=False, overrides=overrides)
            with closing(backends.open_backend(launch)) as conversation:
                answer = conversation.turn(Prompt(prompt, turn), Deaf())
            if answer.fault:
                raise CallboardError(f"The lead's turn failed after {spend.turns} tasks: {answer.text}")
            spend = spend.plus(answer.usage)
            chosen = read_pick(answer.text, [role.name for role in roles])
            right += chosen in case["accept"]
            if misses and chosen not in case["accept"]:
                print(f"  wrong  {case['task']!r} -> {chosen or 'no usable reply'}")
    cost = "unknown" if spend.cost_usd is None else f"${spend.cost_usd:.2f}"
    print(f"lead, on {name}: right on {right / len(cases):.0%} of {len(cases)} tasks; cost {cost}")


def read_pick(reply, names):
    try:
        delegation = read_delegation(reply)
    except Unreadable:
        return None
    return closest(delegation.tasks[0].agent, names) if delegation else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="?", type=Path, default=Path(__file__).with_suffix(".jsonl"))
    parser.add_argument("--all-roles", action="store_true", help="offer the whole catalogue, not only labelled roles")
    parser.add_argument("--misses", action="store_true", help="list the tasks that were not routed rightly")
    parser.add_argument("--lead", type=int, nargs="?", const=24, metavar="N", help="ask the lead about N tasks (24)")
    parser.add_argument("--backend", help="the backend for --lead")
    options = parser.parse_args()
    cases = [json.loads(line) for line in read_text(options.tasks, MAX_PLAN_BYTES).splitlines() if line.strip()]
    if not cases:
        parser.error(f"{options.tasks} holds no tasks")
    settings = Settings(roles=None if options.all_roles else sorted({case["accept"][0] for case in cases}))
    score_router(cases, settings, options.misses)
    if options.lead:
        count = min(options.lead, len(cases))
        spread = [cases[n * len(cases) // count] for n in range(count)]
        score_lead(spread, settings, options.backend, options.misses)


if __name__ == "__main__":
    try:
        main()
    except CallboardError as error:
        print(error, file=sys.stderr)
        sys.exit(error.code)
