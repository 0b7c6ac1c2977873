"""Reads what a run works under from the user's checkout, and refuses bad input before any agent starts."""

from collections.abc import Iterable, Mapping

from ..backends.catalogue import require, resolve
from ..bus.journal import Reader
from ..bus.messages import Carried
from ..bus.work import Assignment, Change, Delegation, Flags, ModuleMap, Terms
from ..config import load_settings
from ..errors import BadInput
from ..places import Places
from ..prompts import catalogue
from ..prompts.memory import Memory
from ..prompts.render import load_overrides
from ..rules.assignments import Unreadable, read_delegation
from ..rules.gate import REVIEW, REVIEWER
from ..rules.roster import TEAM, backend_name, directory, roster
from ..rules.router import Unroutable, address, route
from ..rules.routing import closest, pick
from ..rules.run.state import Run
from .queries import hires, load_run

RUNS_FOR_AN_ESTIMATE = 10
SOLO_TASK = "main"


def read_terms(places: Places, reader: Reader, flags: Flags) -> Terms:
    settings, recalled = load_settings(places.root), Memory(places.home).recall(str(places.root))
    return Terms(
        settings=settings,
        flags=flags,
        overrides=load_overrides(places.root),
        roles=tuple(role.but(instructions="") for role in catalogue.roles(settings)),
        hires=hires(reader),
        lessons=recalled.lessons,
        preferences=recalled.preferences,
        usd_per_task=_usd_per_task(reader),
    )


def _usd_per_task(reader: Reader) -> float | None:
    runs = (load_run(reader, id, ("spend", "outcome", "started")) for id in reader.runs(RUNS_FOR_AN_ESTIMATE))
    priced = [run for run in runs if run.outcome in ("landed", "ready") and not run.spent().unpriced_turns]
    tasks = sum(scope.startswith("task:") and scope != "task:" for run in priced for scope in run.spend)
    return sum(run.spent().usd for run in priced) / tasks if tasks else None


def require_programs(places: Places, terms: Terms, env: Mapping[str, str], agents: Iterable[str]) -> None:
    """Of these agents, of the gates, and of all that the settings give a backend of their own."""
    settings = terms.settings
    gates = (
        name for gate in settings.gates for name in ((REVIEWER,) if gate == REVIEW else settings.area(gate).members)
    )
    roles = {
        name: terms.hires[name].role if name in terms.hires else name for name in (*agents, *gates, *settings.agents)
    }
    for name in {backend_name(terms, agent, role) for agent, role in roles.items()}:
        require(*resolve(settings, name, env), env, places.root)


def read_plan_file(text: str, terms: Terms, modules: ModuleMap) -> Delegation:
    try:
        delegation = read_delegation(text)
        if delegation is None:
            raise Unreadable('It holds no assignments. Give a JSON list, or lines such as "@backend-dev: task".')
        if len(delegation.tasks) > (most := terms.settings.limits.max_delegations):
            raise Unreadable(
                f"It has {len(delegation.tasks)} tasks, and max_delegations is {most}. "
                "Raise that under [limits] in callboard.toml, or split the plan."
            )
        return route(delegation, directory(terms, modules, TEAM))
    except (Unreadable, Unroutable) as problem:
        raise BadInput(f"The plan cannot be used. {problem}") from None


def solo_pick(request: str, agent: str, terms: Terms, modules: ModuleMap) -> tuple[Assignment, bool]:
    """The one assignment of a solo run, and whether the router is sure of it."""
    known = directory(terms, modules, TEAM)
    if not agent:
        roles = [role for role in roster(terms, modules, TEAM) if role in terms.roles] or terms.roles
        found = pick(request, roles, catalogue.vocabulary(terms.settings))
        return Assignment(id=SOLO_TASK, agent=found.agent, task=request, why=found.why), found.sure
    if (member := closest(agent, (*known.names, *known.leads))) in known.leads:
        lead = known.leads[member]
        raise BadInput(f"{member} works inside an area, and takes tasks only from its lead. Use --agent {lead}.")
    try:
        return Assignment(id=SOLO_TASK, agent=address(agent, known), task=request, why="named by the user"), True
    except Unroutable as problem:
        raise BadInput(str(problem)) from None


def carried_work(run: Run) -> tuple[Carried, ...]:
    carried: list[Carried] = []
    for task in sorted(run.tasks.values(), key=lambda task: task.merged_at):
        if task.unlanded:
            id = task.id if task.id.endswith(")") else f"{task.id} ({run.id})"
            needs = tuple(each.assignment.id for each in carried[-1:])
            change = Change(base=task.base, commit=task.commit, tree="", files=task.change.files if task.change else ())
            assignment = Assignment(id=id, agent=task.agent, task=task.text, needs=needs)
            carried.append(Carried(assignment=assignment, change=change, summary=task.report.summary))
    return tuple(carried)
