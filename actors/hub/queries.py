"""Answers queries from the journal. A local client calls this itself, and needs no hub for it."""

import time
from collections.abc import Collection

from ...bus.backlog import BacklogView, ShowBacklog
from ...bus.journal import Reader
from ...bus.model import Message
from ...bus.requests import Query, ReadEvents, ShowActions, ShowRun, ShowRuns
from ...bus.views import Actions, HireView, NodeView, RunLine, RunLines, RunView, TeamView, Wait
from ...bus.work import Action, Hire, ModuleMap
from ...errors import BadInput
from ...rules.backlog import view as backlog_view
from ...rules.backlog.state import Backlog
from ...rules.run import view
from ...rules.run.state import Run
from ...rules.state import APPROVALS, BACKLOG, ROUTER, SUPERVISOR, restore, run_address


def answer(reader: Reader, query: Query, hub_alive: bool) -> Message:
    match query:
        case ReadEvents():
            return reader.events(query)
        case ShowRun():
            run = view.view(load_run(reader, query.run), hub_alive, time.time())
            return run if run.outcome else _with_jobs(reader, run)
        case ShowRuns():
            return RunLines(runs=run_lines(reader, query.limit, hub_alive))
        case ShowBacklog():
            return _show_backlog(reader, hub_alive)
        case ShowActions():
            stored = reader.state(APPROVALS, ("pending", "closed") if query.all else ("pending",))
            actions = (Action.model_validate(action) for field in stored.values() for action in field.values())
            return Actions(actions=tuple(sorted(actions, key=lambda action: action.time)))
        case _:
            return team(reader, hub_alive)


def _with_jobs(reader: Reader, run: RunView) -> RunView:
    """Adds what only the supervisor knows: which turns wait for a provider, and which the user has stopped."""
    waits: list[Wait] = []
    stopped: dict[str, str] = {}
    for id, tries in reader.state(SUPERVISOR, ("tries",)).get("tries", {}).items():
        job = reader.entry(SUPERVISOR, "jobs", id) if tries["paused"] or tries["not_before"] > time.time() else None
        if not job or job["run"] != run.run:
            continue
        if tries["paused"]:
            stopped[job["agent"]] = job["task"]
        else:
            waits.append(Wait(agent=job["agent"], task=job["task"], reason=tries["error"], until=tries["not_before"]))
    return view.with_stopped(run.but(waits=tuple(waits)), stopped)


def load_run(reader: Reader, run: str, fields: Collection[str] = ()) -> Run:
    """An empty name is the latest run."""
    id = run.strip().lower() or next(iter(reader.runs(1)), None)
    if id is None:
        raise BadInput("There is no run in this repository yet.", 'Start one with `callboard run "…"`.')
    if not (stored := reader.state(run_address(id), fields)):
        raise BadInput(f'There is no run "{id}".', "`callboard history` lists them.")
    return restore(Run, run_address(id), stored)


def load_backlog(reader: Reader) -> Backlog:
    return restore(Backlog, BACKLOG, reader.state(BACKLOG))


def _show_backlog(reader: Reader, hub_alive: bool) -> BacklogView:
    backlog = load_backlog(reader)
    runs: dict[str, tuple[RunLine, str]] = {}
    for id in (item.run for item in backlog.items.values() if item.run):
        if stored := reader.state(run_address(id), (*view.LINE_FIELDS, "pull_request")):
            run = restore(Run, run_address(id), stored)
            runs[id] = view.line(run, hub_alive, time.time()), view.url(run)
    return backlog_view.view(backlog, runs, hub_alive)


def run_lines(reader: Reader, limit: int, hub_alive: bool = True) -> tuple[RunLine, ...]:
    return tuple(view.line(load_run(reader, id, view.LINE_FIELDS), hub_alive, time.time()) for id in reader.runs(limit))


def team(reader: Reader, hub_alive: bool = True) -> TeamView:
    router = reader.state(ROUTER)
    supervisor = reader.state(SUPERVISOR, ("nodes", "leases")) if hub_alive else {}
    claims = router.get("claims", {})
    leases = supervisor.get("leases", {}).values()
    return TeamView(
        hires=tuple(
            HireView(**hire, run=claims[name][0]["run"], queued=len(claims[name]) - 1)
            if name in claims
            else HireView(**hire)
            for name, hire in router.get("hires", {}).items()
        ),
        modules=ModuleMap.model_validate(router.get("modules", {})),
        nodes=tuple(
            NodeView(
                name=name, slots=node["slots"], backends=node["backends"], jobs=sum(e["node"] == name for e in leases)
            )
            for name, node in supervisor.get("nodes", {}).items()
        ),
        seq=reader.last_seq(),
    )


def hires(reader: Reader) -> dict[str, Hire]:
    return {name: Hire.model_validate(hire) for name, hire in reader.state(ROUTER, ("hires",)).get("hires", {}).items()}
