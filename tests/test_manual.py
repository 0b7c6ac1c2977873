"""The manual's examples run, its links lead somewhere, and its settings page has not drifted."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from callboard.client import Client
from callboard.client.project import Project
from callboard.config import parse_settings

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.S | re.M)


def test_the_settings_page_is_what_the_code_says():
    writer = runpy.run_path(str(ROOT / "docs/write_settings.py"))
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"](), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere_and_its_settings_are_valid(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
    for text in examples(page, "toml"):
        parse_settings(text)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_python_page_names_every_call_and_its_example_lands(project):
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in vars(Client) if name[0] != "_" and not re.search(rf"[`.]{name}\b", page)] == []
    assert all(hasattr(Project, name) for name in re.findall(r"`(\w+)`", page.rpartition("with an invite")[2]))
    (code,) = examples("docs/python.md", "python")
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=project.repo, env=project.env, capture_output=True, text=True
    )
    assert done.stdout.startswith("limits passed") and done.stdout.endswith("landed\n"), done.stderr


def test_the_examples_on_teams_run(project):
    (project.stage / "plan.json").write_text(examples("docs/teams.md", "json")[0])
    project.call("run", "--plan", project.stage / "plan.json").exits(0)
    for line in examples("docs/teams.md", "sh")[0].splitlines():
        project.call(*shlex.split(line)[1:]).exits(0)
    assert {"schema.txt", "api.txt", "main.txt"} <= project.landed()
