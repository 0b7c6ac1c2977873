"""The manual's examples run, its links lead somewhere, and it has not drifted from the code."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from callboard.bus.work import Outcome, TaskState
from callboard.client import Client
from callboard.client.project import Project
from callboard.config import parse_settings
from callboard.rules.run.causes import CAUSES

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def names_in_tables(page, heading):
    """What the first column names, from this heading to the next of its level or above."""
    level = heading.index(" ")
    rest = (ROOT / page).read_text(encoding="utf-8").split(f"\n{heading}\n")[1]
    cells = re.findall(r"^\| (`.*?) \|", re.split(rf"\n#{{1,{level}}} ", rest)[0], re.M)
    return set(re.findall(r"`(\w+)`", " ".join(cells)))


def test_the_guides_output_is_what_its_commands_print(project):
    writer = runpy.run_path(str(ROOT / "docs/write_guide.py"))
    steady_lines = writer["steady_lines"]
    shown = writer["PAGE"].read_text(encoding="utf-8")
    assert steady_lines(shown) == steady_lines(writer["page"](project)), "run `make docs`"
    assert "Landed on main" in shown
    assert set(steady_lines(examples("README.md", "console")[0])) <= set(steady_lines(shown))


@pytest.mark.parametrize(
    ("outcome", "heading"),
    [("waiting", "## The run waits"), ("failed", "## The run has failed"), ("stopped", "## The run has stopped")],
)
def test_troubleshooting_has_each_cause_under_its_outcome(outcome, heading):
    causes = {kind for kind, (its_outcome, _) in CAUSES.items() if its_outcome == outcome}
    assert names_in_tables("docs/troubleshooting.md", heading) == causes


def test_teams_explains_each_outcome_and_each_state_of_a_task():
    assert names_in_tables("docs/teams.md", "### Outcomes") == set(get_args(Outcome))
    assert names_in_tables("docs/teams.md", "### The states of a task") == {*get_args(TaskState), "stopped"}


def test_the_settings_page_is_what_the_code_says():
    writer = runpy.run_path(str(ROOT / "docs/write_settings.py"))
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"](), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere_and_its_settings_are_valid(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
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


def test_the_recipes_agent_lands_its_work(project):
    (script,) = (text for text in examples("docs/recipes.md", "sh") if "CALLBOARD_STEP" in text)
    (settings,) = (text for text in examples("docs/recipes.md", "toml") if "agent.sh" in text)
    project.commit({"agent.sh": script, "callboard.toml": settings})
    project.call("run", "--yes", "add a greeting").exits(0)
    assert project.text("hello.txt") == "hello\n"
