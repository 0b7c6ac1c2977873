"""Who there is, whom each lead can address, and what an agent is called."""

import difflib
import itertools
import re
from collections.abc import Collection

from ...bus.messages import Directory
from ...bus.work import ModuleMap, Role, RunConfig
from ...config import Settings

TEAM = "team"
DEV = "dev"
ARCHITECT = "architect"


def members(settings: Settings, modules: ModuleMap, area: str) -> tuple[str, ...]:
    mapped = (f"dev-{module.name}" for module in modules.modules if area == DEV)
    return tuple(dict.fromkeys((*settings.area(area).members, *mapped)))


def handoff_area(settings: Settings, name: str) -> str | None:
    """The area that takes a task addressed to `name`, if that is a handoff."""
    if name == ARCHITECT:
        return DEV
    return next((key for key, area in settings.all_areas().items() if area.lead == name and key != TEAM), None)


def roster(config: RunConfig, modules: ModuleMap, area: str) -> tuple[Role, ...]:
    """Those whom the lead of `area` may assign. The node fills in the descriptions that are missing."""
    settings = config.settings
    own = tuple(Role(name=name) for name in members(settings, modules, area))
    if area != TEAM:
        return own
    inside = _leads_of_members(settings, modules)
    leads = (ARCHITECT, *(each.lead for key, each in settings.all_areas().items() if key != TEAM))
    return (
        *(role for role in config.roles if role.name not in inside and role.name not in leads),
        *own,
        *hired(config),
        *(Role(name=name) for name in leads),
    )


def hired(config: RunConfig) -> tuple[Role, ...]:
    return tuple(Role(name=hire.name, description=f"The user's own {hire.role}.") for hire in config.hires.values())


def directory(config: RunConfig, modules: ModuleMap, area: str) -> Directory:
    names = tuple(role.name for role in roster(config, modules, area))
    leads = _leads_of_members(config.settings, modules)
    own = config.settings.area(area).lead
    outside = (role.name for role in roster(config, modules, TEAM) if area != TEAM and role.name != own)
    return Directory(names=names, leads={k: lead for k, lead in leads.items() if lead != own}, outside=tuple(outside))


def _leads_of_members(settings: Settings, modules: ModuleMap) -> dict[str, str]:
    areas = (area for area in settings.all_areas().values() if area.key != TEAM)
    return {member: area.lead for area in areas for member in members(settings, modules, area.key)}


def misspelt_tables(settings: Settings, names: Collection[str]) -> dict[str, str]:
    """Each `[agents.NAME]` that applies to nobody, with the name that it nearly has. `names` are roles and hires."""
    seats = (name for area in settings.all_areas().values() for name in (area.lead, *area.members))
    known = {*names, *seats, ARCHITECT}
    found: dict[str, str] = {}
    for name in settings.agents:
        if name in known or re.sub(r"-\d+$", "", name) in known or name.startswith(f"{DEV}-"):
            continue
        if nearest := difflib.get_close_matches(name, sorted(known), n=1, cutoff=0.87):
            found[name] = nearest[0]
    return found


def free_name(role: str, taken: Collection[str]) -> str:
    names = itertools.chain([role], (f"{role}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def backend_name(config: RunConfig, agent: str, role: str) -> str | None:
    """None leaves the choice to the node: the first program that it has."""
    hire = config.hires.get(agent)
    return (hire and hire.backend) or config.settings.agent(agent, role).backend or config.settings.backend


def merges_itself(config: RunConfig, agent: str, role: str) -> bool:
    hire = config.hires.get(agent)
    choices = (hire.auto_merge if hire else None, config.settings.agent(agent, role).auto_merge)
    return next((choice for choice in choices if choice is not None), config.settings.auto_merge)
