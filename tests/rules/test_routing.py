"""Names and tasks find their role without a model."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from callboard.config import Settings, parse_settings
from callboard.prompts.catalogue import roles, vocabulary
from callboard.rules.routing.picking import closest, is_hard, pick

BENCHMARK = Path(__file__).parents[2] / "benchmarks/routing.py"
NAMES = [*(role.name for role in roles(Settings())), "architect", "dev-lead", "qa-lead", "dev-api"]


def route(task, toml=""):
    settings = parse_settings(toml)
    return pick(task, roles(settings), vocabulary(settings))


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *(
            (name, "backend-dev")
            for name in ("@Backend_Dev", "Backend Developer", "backend-dev-2", "back-end", "bakend-dev")
        ),
        ("Senior Backend Engineer", "backend-dev"),
        ("DevOps Engineer", "devops"),
        ("DBA", "database-engineer"),
        ("tech writer", "technical-writer"),
        ("api", "dev-api"),
        *((name, None) for name in ("", "@", "developer", "data", "qa", "dev-app", "wizard", "ui-engineer", "x" * 999)),
        ("backend and frontend", None),
    ],
)
def test_a_name_goes_to_its_clear_match_or_to_nobody(name, meant):
    assert closest(name, NAMES) == meant


def test_a_module_that_is_not_in_the_map_does_not_go_to_the_lead():
    assert closest("dev-load", ["dev-lead", "dev-web"]) is None


@pytest.mark.parametrize(
    ("task", "agent"),
    [
        ("Write unit tests for the Terraform module", "qa-automation"),
        ("Document the Terraform module", "technical-writer"),
        ("upgrade kuberentes", "platform-engineer"),
        ("changing the id in the url shows someone else's order", "security-engineer"),
        ('center the "Deploy to Kubernetes" modal', "frontend-dev"),
        ("don't touch the Dockerfile, add an endpoint", "backend-dev"),
    ],
)
def test_the_kind_of_work_outranks_slips_and_misleading_words(task, agent):
    assert route(task)[:2] == (agent, True)


@pytest.mark.parametrize(
    "task", ["", "make it better", "docker or the tooltip", "é" * 100_000], ids=lambda task: task[:20]
)
def test_the_router_says_when_it_is_not_sure(task):
    choice = route(task)
    assert not choice.sure and choice.agent in NAMES and choice.why


def test_a_role_that_is_left_out_passes_its_work_to_a_stand_in():
    task = "meet WCAG AA"
    assert route(task).agent == "accessibility-specialist"
    assert route(task, 'roles = ["devops", "frontend-dev"]')[:2] == ("frontend-dev", True)


def test_the_users_keywords_outrank_the_built_in_terms():
    toml = '[agents.chain]\ndescription = "Ledgers"\nkeywords = ["Smart Contract", "web3.js", "", "$%"]'
    assert route("add an endpoint for our smart contracts", toml)[:2] == ("chain", True)
    assert route("bump Web3.js", toml)[:2] == ("chain", True)


def test_hard_tasks_are_told_from_easy_ones():
    assert is_hard("Find the race in the payment worker") and is_hard("Add a, and b; then c, and also d")
    assert not is_hard("Add a footer") and not is_hard("Fix a typo on the security page")


def test_the_benchmark_scores_the_router_and_a_scripted_lead(tmp_path):
    reply = json.dumps([{"agent": "Backend Developer", "task": "x"}])
    (tmp_path / "callboard.toml").write_text(
        f'backend = "scripted"\n[backends.scripted]\ncommand = {json.dumps(["/bin/echo", reply])}'
    )
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    out = subprocess.check_output([sys.executable, BENCHMARK, "--lead", "1"], cwd=tmp_path, env=env, text=True)
    sure, right, lead = map(int, re.findall(r"(\d+)%", out))
    assert sure >= 65 and right >= 95 and lead == 100


@pytest.mark.parametrize("cited", ["the way our style guide wants", "as described in the README", "per the API docs"])
def test_a_document_that_is_only_cited_does_not_call_for_a_writer(cited):
    choice = route(f"natural_list should do the serial comma {cited}")
    assert not (choice.sure and choice.agent == "technical-writer")
    assert route(f"write a style guide, {cited}")[:2] == ("technical-writer", True)
