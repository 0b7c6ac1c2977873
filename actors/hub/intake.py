"""Reads what a run works under from the user's checkout, and refuses bad input before any agent starts."""

from collections.abc import Collection, Iterable, Mapping

from ...backends.catalogue import require, resolve
from ...bus.journal import Reader
from ...bus.work import SOLO_TASK, Assignment, Delegation, Flags, ModuleMap, RunConfig
from ...config import load_settings
from ...detection import Recipe, detect
from ...errors import BadInput
from ...notifying import named_files
from ...places import Places
from ...prompts import catalogue
from ...prompts.memory import Memory
from ...prompts.render import load_overrides
from ...rules.gate import REVIEW, REVIEWER
from ...rules.replies.assignments import read_delegation, refuse_slips
from ...rules.replies.markup import Unreadable
from ...rules.routing.picking import closest, pick
from ...rules.routing.roster import TEAM, backend_name, directory, misspelt_tables, roster
from ...rules.routing.router import Unroutable, address, route
from ...sandbox.openings import require_narrow
from ...sandbox.probe import NoSandbox, probe
from ...workspace.checkout import Survey, survey
from ...workspace.detached import branch_at_head, branch_for_pull_request
from ...workspace.git import Git
from ...workspace.needs import lacks_a_program, missing_programs, uncopied_files
from ...workspace.submodules import users_addresses
from .queries import hires, load_run

RUNS_FOR_AN_ESTIMATE = 10


def read_config(places: Places, reader: Reader, flags: Flags, env: Mapping[str, str]) -> RunConfig:
    settings = load_settings(places.root, env)
    recalled = Memory(places.home).recall(str(places.root))
    return RunConfig(
        settings=settings,
        flags=flags,
        overrides=load_overrides(places.root),
        roles=tuple(role.but(instructions="") for role in catalogue.roles(settings)),
        hires=hires(reader),
        lessons=recalled.lessons,
        preferences=recalled.preferences,
        usd_per_task=_usd_per_task(reader),
        notify_files=named_files(settings.notify, places.root),
        submodules=users_addresses(places.root, env),
    )


def with_sandbox_tried(config: RunConfig) -> RunConfig:
    if not config.flags.no_sandbox and isinstance(found := probe(), NoSandbox):
        return config.but(sandbox_missing=found.why)
    return config


def _usd_per_task(reader: Reader) -> float | None:
    runs = (load_run(reader, id, ("spend", "life", "ending", "started")) for id in reader.runs(RUNS_FOR_AN_ESTIMATE))
    priced = [run for run in runs if run.outcome in ("landed", "ready") and not run.spent().unpriced_turns]
    tasks = sum(scope.startswith("task:") and scope != "task:" for run in priced for scope in run.spend)
    return sum(run.spent().usd for run in priced) / tasks if tasks else None


def starting_point(places: Places, env: Mapping[str, str], flags: Flags, branch: str | None = None) -> Survey:
    """The checkout, or `branch` wherever the user has gone since. A detached HEAD may stand for no branch."""
    git = Git(places.root, env, "quiet")
    if branch and (head := git.resolve(f"refs/heads/{branch}")[0]) and not _is_detached_start(git, flags):
        return Survey(branch, head, ())
    checkout = survey(places.root, env, detached=flags.pr or flags.no_merge)
    if checkout.branch:
        return checkout
    found = branch or (branch_for_pull_request(git, env) if flags.pr else branch_at_head(git, env))
    if flags.pr and not found:
        raise BadInput(
            "HEAD is detached, and no branch is known for the pull request. Switch to the one that you mean."
        )
    return Survey(found or "", checkout.base, checkout.uncommitted)


def _is_detached_start(git: Git, flags: Flags) -> bool:
    return (flags.pr or flags.no_merge) and git.attempt("symbolic-ref", "-q", "HEAD").code != 0


def require_programs(places: Places, config: RunConfig, env: Mapping[str, str], agents: Iterable[str]) -> Recipe:
    """Of these agents, the gates, all that have a backend of their own, and the project, whose recipe it returns."""
    settings = config.settings
    if not config.flags.no_sandbox:
        require_narrow(settings.sandbox, places.root, env)
    names = (REVIEWER, *config.hires, *catalogue.role_names(settings))
    for name, meant in misspelt_tables(settings, names).items():
        raise BadInput(f'In the settings, [agents.{name}] applies to no agent. Did you mean "{meant}"?')
    gates = (
        name for gate in settings.gates for name in ((REVIEWER,) if gate == REVIEW else settings.area(gate).members)
    )
    roles = {
        name: config.hires[name].role if name in config.hires else name for name in (*agents, *gates, *settings.agents)
    }
    for name in {backend_name(config, agent, role) for agent, role in roles.items()}:
        require(*resolve(settings, name, env), env, places.root)
    recipe = detect(places.root, settings)
    if missing := missing_programs(places.root, recipe, env):
        raise BadInput(" ".join(missing.values()))
    return recipe


def with_doubts(places: Places, config: RunConfig, recipe: Recipe, env: Mapping[str, str]) -> RunConfig:
    """Notes what the check may lack. Only a new run is held for that, so one that is resumed goes on."""
    uncopied = uncopied_files(places.root, recipe, config.settings, env)
    return config.but(uncopied=uncopied, base_first=bool(uncopied) or lacks_a_program(recipe, env))


def read_plan_file(text: str, config: RunConfig, modules: ModuleMap, known: Collection[str] = ()) -> Delegation:
    try:
        delegation = read_delegation(text)
        if delegation is None:
            raise Unreadable('It holds no assignments. Give a JSON list, or lines such as "@backend-dev: task".')
        if len(delegation.tasks) > (most := config.settings.limits.max_delegations):
            raise Unreadable(
                f"It has {len(delegation.tasks)} tasks, and max_delegations is {most}. "
                "Raise that under [limits] in callboard.toml, or split the plan."
            )
        agents = directory(config, modules, TEAM)
        refuse_slips(text, agents.names)
        return route(delegation, agents, known)
    except (Unreadable, Unroutable) as problem:
        raise BadInput(f"The plan cannot be used. {problem}") from None


def solo_pick(request: str, agent: str, config: RunConfig, modules: ModuleMap) -> tuple[Assignment, bool]:
    """The one assignment of a solo run, and whether the router is sure of it."""
    known = directory(config, modules, TEAM)
    if not agent:
        roles = [role for role in roster(config, modules, TEAM) if role in config.roles] or config.roles
        found = pick(request, roles, catalogue.vocabulary(config.settings))
        return Assignment(id=SOLO_TASK, agent=found.agent, task=request, why=found.why), found.sure
    if (member := closest(agent, (*known.names, *known.leads))) in known.leads:
        lead = known.leads[member]
        raise BadInput(
            f"{member} works inside an area, and takes tasks only from its lead, {lead}.", f"Use --agent {lead}."
        )
    try:
        return Assignment(id=SOLO_TASK, agent=address(agent, known), task=request, why="named by the user"), True
    except Unroutable as problem:
        raise BadInput(str(problem)) from None
