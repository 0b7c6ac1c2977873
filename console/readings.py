"""What the page can read of a project."""

import itertools
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from ..bus.events import EVENTS, Event
from ..bus.views import RunView
from ..bus.work import RunConfig
from ..client import Client
from ..client.project import ALL_RUNS, COLOURS
from ..config import BUILT_IN_BACKENDS, Settings
from ..errors import BadInput, CallboardError
from ..rules.routing.roster import merges_itself
from ..text import Excerpt, headline
from ..workspace.git import Git

OUTPUT = ("log:append", "agent:activity")
OUTPUT_PER_LINE = 5
TURN_EVENTS_PER_LINE = 10
RECENT_RUNS = 20
MAX_LOG_CHARACTERS = 500_000

Many = Annotated[int, Field(ge=1, le=1_000_000)]


def shown(client: Client, run: str) -> RunView:
    view = client.status(run)
    return view.but(offers=client.offers(view))


def picture(client: Client, run: str = "") -> dict[str, object]:
    """All that the views draw from. `team.seq` is read first, so nothing after it is missing from the stream."""
    team = client.team()
    problem = ""
    try:
        settings = client.project.settings()
    except BadInput as error:
        settings = Settings()
        problem = error.reason
    config = RunConfig(settings=settings, hires={hire.name: hire for hire in team.hires})
    recent = client.history(RECENT_RUNS)
    return {
        "root": str(client.project.root),
        "branch": Git(client.project.root, client.env, "quiet")("branch", "--show-current"),
        "team": team,
        "run": shown(client, run) if run or recent else None,
        "waiting": [{"run": line.run, "title": headline(line.request)} for line in recent if line.outcome == "waiting"],
        "actions": client.approvals(),
        "areas": list(settings.all_areas().values()),
        "budget_usd": settings.limits.budget_usd,
        "auto_merge": {hire.name: merges_itself(config, hire.name, hire.role) for hire in team.hires},
        "problem": problem,
    }


def holdings(client: Client) -> object:
    """The runs at rest that hold work which has not landed, and the one whose landing can be undone."""
    lines = client.history(ALL_RUNS)
    open_ones = (shown(client, line.run) for line in lines if line.outcome and not line.finished)
    views = {view.run: view for view in open_ones if view.base != view.tip or view.queued}
    with suppress(CallboardError):  # there is then nothing that can be undone
        for commit in client.project.last_landing()[:1]:
            views[commit.run] = shown(client, commit.run)
    return list(views.values())


def past(client: Client, run: str, depth: Many) -> dict[str, object]:
    """The end of a run up to `seq`: `depth` chat lines, which begin at `from`, and more for the timeline."""
    seq = client.team().seq

    def last(count: int, types: Collection[str]) -> list[Event]:
        return list(itertools.takewhile(lambda event: event.seq <= seq, client.recent(run, count, types=types)))

    output = last(depth * OUTPUT_PER_LINE, OUTPUT)
    others = last(depth * TURN_EVENTS_PER_LINE, [kind for kind in EVENTS if kind not in OUTPUT])
    start = others[-depth].seq if len(others) > depth else 0
    events = sorted([*others, *(event for event in output if event.seq >= start)], key=lambda event: event.seq)
    return {"events": events, "from": start, "more": bool(start) or len(output) == depth * OUTPUT_PER_LINE, "seq": seq}


def history(client: Client, limit: Many, search: str = "") -> object:
    """With `search`, the runs that have each of its words in their request, note, id or outcome."""
    if not (words := search.casefold().split()):
        return client.history(limit)
    texts = (
        (line, f"{line.run} {line.outcome or 'live'} {line.request} {line.note}") for line in client.history(ALL_RUNS)
    )
    return [line for line, text in texts if all(word in text.casefold() for word in words)][:limit]


def export(client: Client, run: str) -> object:
    return client.export(run)


def backlog(client: Client) -> object:
    return client.backlog.status()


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


CALLS = (picture, holdings, past, history, export, backlog, log, choices, memory)
