"""The roles that agents can take."""

import pytest

from callboard.config import DEFAULT_AREAS, Settings, parse_settings
from callboard.errors import BadInput
from callboard.prompts.catalogue import role, roles, vocabulary

SEATS = ["architect", "reviewer", *(name for lead, members in DEFAULT_AREAS.values() for name in (lead, *members))]


def test_the_catalogue_has_five_categories_of_roles_that_the_router_knows():
    catalogue, config = roles(Settings()), vocabulary(Settings())
    assert len(catalogue) >= 24 and len({found.category for found in catalogue}) == 5
    assert all(len(found.instructions) > 150 and len(config[found.name]) > 5 for found in catalogue)
    assert not any(found.name in SEATS or found.name.startswith("dev-") for found in catalogue)


def test_each_seat_has_instructions_of_its_own():
    assert len({role(Settings(), name).instructions for name in [*SEATS, "dev-api", "dev-web"]}) == len(SEATS) + 2


def test_narrowing_keeps_the_users_own_roles_and_no_seats():
    settings = parse_settings(
        'roles = ["DevOps"]\n[agents.poet]\ndescription = "Verse"\n[agents.reviewer]\ndescription = "Strict"\n'
        '[agents.ann]\ndescription = "Law"\n[areas.legal]\nlead = "boss"\nmembers = ["ann"]'
    )
    assert [found.name for found in roles(settings)] == ["devops", "poet"]
    assert role(settings, "backend-dev") == role(Settings(), "backend-dev")
    assert role(settings, "ann").description == "Law" and "lead the legal area" in role(settings, "boss").instructions


def test_an_unknown_role_names_the_nearest():
    with pytest.raises(BadInput, match='Did you mean "backend-dev"'):
        roles(parse_settings('roles = ["backend"]'))
