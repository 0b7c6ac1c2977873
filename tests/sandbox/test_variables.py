"""Which secret variables reach a set-up, a check, a hook and a `command` agent. All of them are stand-ins."""

import json
import sys

from support.project import task

SECRETS = ("MODEL_API_KEY", "NPM_TOKEN", "SHELF_TOKEN", "AWS_SECRET_ACCESS_KEY", "GH_TOKEN", "OWN_TOKEN", "SHOP_KEY")
ENV = {name: f"stand-in-{number}-value" for number, name in enumerate(SECRETS)}


def test_each_gets_only_what_it_needs_or_the_settings_name(project):
    def note(who):
        return f"env > {project.stage}/{who}"

    project.commit({".npmrc": "//registry.invalid/:_authToken=${SHELF_TOKEN}\n"})
    settings = f'setup = {json.dumps(note("setup"))}\n[sandbox]\nenv = ["GH_TOKEN"]'
    project.configure(settings, check=f'{note("check")}; test -n "$OWN_TOKEN"')
    (hook := project.repo / ".git/hooks/commit-msg").write_text(f"#!/bin/sh\n{note('hook')}\n")
    hook.chmod(0o755)
    project.script({"work": {"sh": note("agent")}})
    project.run_plan([task("a")], **ENV).exits(0)

    def seen(who):
        return {name for name in SECRETS if f"{name}={ENV[name]}" in (project.stage / who).read_text()}

    assert seen("setup") == {"GH_TOKEN", "NPM_TOKEN", "SHELF_TOKEN"}
    assert seen("check") == seen("hook") == {"GH_TOKEN", "OWN_TOKEN"}
    assert seen("agent") == set(SECRETS) - {"NPM_TOKEN", "AWS_SECRET_ACCESS_KEY"}


def test_tests_that_the_sandbox_fails_are_explained_to_the_user_and_the_author(project):
    needs_a_key = "import os\ndef test_fine(): pass\ndef test_key(): os.environ['SHOP_KEY']\n"
    outside = project.root / "shop"
    writes_outside = f"import os\ndef test_outside(): os.mkdir('{outside}')\n"
    project.commit({"test_key.py": needs_a_key})
    project.configure(check=f"{sys.executable} -B -m pytest -q -p no:cacheprovider")
    project.script({"work": {"write": {"test_b.py": writes_outside}}, "fix": {"write": {"test_b.py": "\n"}}})
    shown = project.call("run", "--agent", "backend-dev", "Add a test", **ENV).exits(0)
    assert '`env = ["SHOP_KEY"]`' in " ".join(shown.out.split())
    assert "The sandbox blocked a write" in shown.out
    assert f"The sandbox blocked a write to {outside}." in project.turns("fix")[0]["prompt"]


def test_a_blocked_path_is_named_whole_and_nobody_is_told_to_open_the_checkout(project):
    (spaced := project.root / "my own notes").mkdir()
    project.script({"work": {"sh": f"echo a > a.txt; echo > '{spaced}/x'; echo > {project.repo}/x; true"}})
    notes = [event["text"] for event in project.run_plan([task("a")]).exits(0).events("team:note")]
    assert len(notes) == 2 and f'`write = ["{spaced}"]`' in notes[0] and "the user's checkout" in notes[1]
