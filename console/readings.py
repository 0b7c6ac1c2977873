"""What the page can read of a project."""

import itertools
from collections.abc import Collection
from typing import Annotated

from pydantic import Field

from ..bus.events import EVENTS, Event
from ..client import Client
from ..client.project import COLOURS
from ..config import BUILT_IN_BACKENDS, Settings
from ..errors import BadInput
from ..text import Excerpt

OUTPUT = ("log:append", "agent:activity")
OUTPUT_PER_LINE = 5
TURN_EVENTS_PER_LINE = 10
MAX_DIFF_CHARACTERS = 2_000_000
MAX_LOG_CHARACTERS = 500_000

Many = Annotated[int, Field(ge=1, le=1_000_000)]


def picture(client: Client, run: str = "") -> dict[str, object]:
    """All that the views draw from. `team.seq` is read first, so nothing after it is missing from the stream."""
    team = client.team()
    try:
        settings, problem = client.project.settings(), ""
    except BadInput as error:
        settings, problem = Settings(), str(error)
    return {
        "root": str(client.project.root),
        "team": team,
        "run": client.status(run) if run or client.history(1) else None,
        "actions": client.approvals(),
        "areas": list(settings.all_areas().values()),
        "auto_merge": settings.auto_merge,
        "problem": problem,
    }


def backlog(client: Client, run: str, depth: Many) -> dict[str, object]:
    """The end of a run up to `seq`: `depth` chat lines, which begin at `from`, and more for the timeline."""
    seq = client.team().seq

    def last(count: int, types: Collection[str]) -> list[Event]:
        return list(itertools.takewhile(lambda event: event.seq <= seq, client.recent(run, count, types=types)))

    output = last(depth * OUTPUT_PER_LINE, OUTPUT)
    others = last(depth * TURN_EVENTS_PER_LINE, [kind for kind in EVENTS if kind not in OUTPUT])
    start = others[-depth].seq if len(others) > depth else 0
    events = sorted([*others, *(event for event in output if event.seq >= start)], key=lambda event: event.seq)
    return {"events": events, "from": start, "more": bool(start) or len(output) == depth * OUTPUT_PER_LINE, "seq": seq}


def history(client: Client, limit: Many) -> object:
    return client.history(limit)


def export(client: Client, run: str) -> object:
    return client.export(run)


def diff(client: Client, run: str) -> object:
    return _bounded(client.project.diff(run) or client.project.landed_diff(run))


def agent_diff(client: Client, name: str) -> object:
    return _bounded(client.project.diff(name))


def action_diff(client: Client, id: str) -> object:
    return _bounded("".join(client.project.action_diff(action) for action in client.approvals() if action.id == id))


def _bounded(text: str) -> object:
    return {"text": text[:MAX_DIFF_CHARACTERS], "cut": len(text) > MAX_DIFF_CHARACTERS}


def landing(client: Client) -> object:
    """The commits that undo would take back, and the agents of their run."""
    commits = client.project.last_landing()
    try:
        agents = [task.agent for task in client.status(commits[0].run).tasks] if commits else []
    except BadInput:  # it landed on another machine, or its run was pruned
        agents = []
    return {"commits": commits, "agents": agents}


def log(client: Client, agent: str, run: str) -> str:
    excerpt = Excerpt(MAX_LOG_CHARACTERS)
    for piece in client.project.logs(agent, run):
        excerpt.add(piece)
    return str(excerpt)


def choices(client: Client) -> object:
    """What a named agent can be hired as."""
    roles = [role.but(instructions="") for role in client.project.roles()]
    backends = list(dict.fromkeys([*BUILT_IN_BACKENDS, *client.project.settings().backends]))
    return {"roles": roles, "backends": backends, "colours": COLOURS}


def memory(client: Client) -> object:
    memories = client.project.memory()
    lessons = [{"text": pattern.text, "times": pattern.count} for pattern in memories.patterns]
    return {"lessons": lessons, "preferences": memories.preferences}


CALLS = (picture, backlog, history, export, diff, agent_diff, action_diff, landing, log, choices, memory)
