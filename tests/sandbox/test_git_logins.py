"""A token in git's settings, as a CI checkout has it, is out of a scripted agent's reach, and git still works."""

import pytest

from callboard.config.forge import holds_login
from support.project import task

TOKEN = "made-up-4f9c2e7b1d"
HEADER = f"AUTHORIZATION: basic {TOKEN}"


@pytest.mark.parametrize(
    ("key", "value", "holds"),
    [
        ("remote.origin.url", f"https://{TOKEN}@forge.example/o/r", True),
        (f"url.https://x:{TOKEN}@forge.example/.insteadof", "git@forge.example:", True),
        ("credential.helper", f"!f() {{ echo password={TOKEN}; }}; f", True),
        ("github.token", TOKEN, True),
        ("credential.helper", "!f() { echo password=$GH_TOKEN; }; f", False),
        ("remote.origin.url", "ssh://git@forge.example/o/r", False),
        ("user.signingkey", "0A46826A0A46826A", False),
    ],
)
def test_a_setting_is_known_to_hold_a_login(key, value, holds):
    assert holds_login(key, value) == holds


def test_no_git_setting_gives_an_agent_a_token(project):
    included = project.root / "credentials.config"
    inner = project.repo / ".git/modules/libs/one/config"
    inner.parent.mkdir(parents=True)
    for file in (included, inner):
        project.git("config", "--file", str(file), "http.https://forge.example/.extraheader", HEADER)
    project.git("config", "include.path", str(included))
    project.git("remote", "add", "origin", f"https://ci:{TOKEN}@forge.example/o/r.git")
    personal = project.root / "personal.config"
    project.env["GIT_CONFIG_GLOBAL"] = str(personal)
    project.git("config", "--global", "include.path", "~/.gitconfig")
    project.git("config", "--global", f"url.https://{TOKEN}@forge.example/.insteadOf", "git@forge.example:")
    project.git("config", "--global", "alias.last", "log -1 --format=subject:%s")
    project.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraheader", "GIT_CONFIG_VALUE_0": HEADER}
    files = f"{project.repo}/.git/config {included} {inner} {personal}"
    look = f"(cat {files}; env; git config --list; git last) > {project.stage}/seen 2>&1"
    project.script({"work": {"sh": look}})
    project.run_plan([task("a")]).exits(0)
    seen = (project.stage / "seen").read_text()
    assert TOKEN not in seen and seen.count("Permission denied") == 4 and "\nsubject:" in seen
