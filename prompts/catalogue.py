"""The roles that agents can take: the catalogue, the user's own, and the seats of leads and gates."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ..bus.work import Role
from ..config import SETTINGS_FILE, AgentSettings, Settings, suggestion
from ..errors import BadInput

CATEGORIES = ("software", "infrastructure", "data-and-ai", "quality-and-security", "product-and-docs")
WEIGHTS = {"work": 8.0, "decisive": 5.0, "strong": 3.0, "likely": 1.6, "hint": 0.6}
KEYWORD = 12.0
"""The weight of one of the user's `keywords`, which outranks any built-in term."""
_FOLDER = Path(__file__).with_name("roles")


@cache
def _data(name: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def _roles_in(category: str) -> dict[str, Role]:
    return {
        name: Role(
            name=name,
            category=category.replace("-", " ").replace(" ai", " AI"),
            description=table["description"],
            instructions=table["instructions"].strip(),
        )
        for name, table in _data(category).items()
    }


def _catalogue() -> dict[str, Role]:
    return {name: found for category in CATEGORIES for name, found in _roles_in(category).items()}


def _is_seat(settings: Settings, name: str) -> bool:
    places = (seat for area in settings.all_areas().values() for seat in (area.lead, *area.members))
    return name in _roles_in("seats") or name in places


def roles(settings: Settings) -> tuple[Role, ...]:
    """The roles that the team lead and the router choose from."""
    catalogue = _catalogue()
    described = [name for name, agent in settings.agents.items() if agent.description]
    own = [name for name in described if name not in catalogue and not _is_seat(settings, name)]
    known = [*catalogue, *own]
    for name in settings.roles or ():
        if name not in known:
            raise BadInput(f'{SETTINGS_FILE}: unknown role "{name}" in roles.{suggestion(name, known)}')
    return tuple(role(settings, name) for name in known if name in own or name in (settings.roles or catalogue))


def role_names(settings: Settings) -> tuple[str, ...]:
    """Of every role, whether or not `roles` leaves it out."""
    return (*_catalogue(), *(name for name, agent in settings.agents.items() if agent.description))


def role(settings: Settings, name: str) -> Role:
    """Any role or seat by name. A description in the settings replaces the built-in one."""
    found = _catalogue().get(name) or _roles_in("seats").get(name) or _general(settings, name)
    own = settings.agents.get(name)
    return found.but(description=own.description) if own and own.description else found


def _general(settings: Settings, name: str) -> Role:
    kind, subject = _kind_of(settings, name)
    form = _roles_in("general")[kind]
    return Role(
        name=name,
        category="own" if kind == "own" else "seats",
        description=form.description.format(subject),
        instructions=form.instructions.format(subject),
    )


def _kind_of(settings: Settings, name: str) -> tuple[str, str]:
    """Its table in general.toml, and the area, the module or the name that this speaks of."""
    areas = settings.all_areas().values()
    if led := next((area for area in areas if area.lead == name), None):
        return "lead", led.key
    if name.startswith("dev-") and not (name in settings.agents and settings.agents[name].description):
        return "module", name.removeprefix("dev-")
    return next((("member", area.key) for area in areas if name in area.members), ("own", name))


def vocabulary(settings: Settings) -> Mapping[str, tuple[tuple[str, float], ...]]:
    """For each role in `roles`, the terms that point to it and their weights. Ordinary words are under ""."""
    data = _data("vocabulary")
    ordinary: list[str] = data["ordinary"].split()
    terms: dict[str, list[tuple[str, float]]] = {found.name: [] for found in roles(settings)}
    for name, own in terms.items():
        given = settings.agents.get(name) or AgentSettings()
        described = [word for word in re.findall(r"\w{4,}", given.description.lower()) if word not in ordinary]
        own += [(keyword.lower(), KEYWORD) for keyword in given.keywords]
        own += [(name, WEIGHTS["strong"]), *((word, WEIGHTS["likely"]) for word in described)]
    for name in _catalogue():
        if heir := next((other for other in (name, *data[name].get("stand_ins", ())) if other in terms), None):
            terms[heir] += _terms(name)
    return {"": tuple((word, 0) for word in ordinary)} | {name: tuple(found) for name, found in terms.items()}


@cache
def _terms(name: str) -> tuple[tuple[str, float], ...]:
    data = _data("vocabulary")
    return tuple(
        (term.strip(), weight)
        for strength, weight in WEIGHTS.items()
        for term in re.sub(r"\$(\w+)", lambda group: data["groups"][group[1]], data[name].get(strength, "")).split(",")
        if term.strip()
    )
