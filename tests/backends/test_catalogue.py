"""Backends are found by name, and a missing program says how to get it."""

import subprocess
import sys

import pytest

from callboard.backends.catalogue import installed, require, resolve
from callboard.config import BackendSettings, Settings, parse_settings
from callboard.errors import BadInput


def path_with(folder, *names):
    for name in names:
        (folder / name).touch(0o755)
    return {"PATH": str(folder)}


def test_the_named_backend_comes_before_the_settings_and_those_before_the_first_installed(tmp_path):
    env = path_with(tmp_path, "opencode", "codex")
    chosen = parse_settings('backend = "mine"\n[backends.mine]\ncommand = ["cat"]')
    assert installed(env) == ("codex", "opencode")
    assert resolve(Settings(), None, env) == ("codex", BackendSettings())
    assert resolve(chosen, None, env) == ("mine", BackendSettings(command=("cat",)))
    assert resolve(chosen, "gemini", env)[0] == "gemini"
    assert resolve(parse_settings('[backends.claude]\nprogram = "/opt/claude"'), None, env)[0] == "claude"


def test_with_no_program_or_a_misspelt_name_the_message_has_the_next_step(tmp_path):
    with pytest.raises(BadInput, match="npm install -g @anthropic-ai/claude-code"):
        resolve(Settings(), None, path_with(tmp_path))
    with pytest.raises(BadInput, match='Did you mean "codex"'):
        resolve(Settings(), "codx", path_with(tmp_path))


def test_a_program_is_required_on_the_path_or_relative_to_the_repository(tmp_path):
    env = path_with(tmp_path, "agent.sh")
    require("mine", BackendSettings(command=("./agent.sh",)), {"PATH": ""}, tmp_path)
    with pytest.raises(BadInput, match="npm install -g @openai/codex"):
        require("second", BackendSettings(kind="codex"), env, tmp_path)
    with pytest.raises(BadInput, match=r"other\.sh.*\[backends\.mine\]"):
        require("mine", BackendSettings(acp=("./other.sh",)), env, tmp_path)


def test_the_catalogue_loads_no_backend():
    code = "import sys, callboard.backends.catalogue; print({'acp', 'psutil'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "set()\n"
