"""The real agent programs, each set up to talk to a scripted model and to nothing else."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from install_programs import FOLDER

from callboard.config import BackendSettings

from .models import ScriptedModel
from .network import loopback_only

PROGRAMS = ("claude", "codex", "gemini", "opencode")
MODELS = {"claude": "", "codex": "", "gemini": "gemini-2.5-pro", "opencode": "scripted/priced"}
KEY = "scripted-model-key"


def program(name):
    """The pinned binary, never one on PATH. Without it the test is skipped."""
    path = FOLDER / "node_modules" / ".bin" / name
    if not (path.exists() and shutil.which("node")):
        reason = f"{name} is not installed: it needs Node.js and `python tests/install_programs.py`"
        pytest.skip(reason)
    return str(path)


def settings(name):
    return BackendSettings(program=program(name), model=MODELS[name])


def settings_table(name):
    """The same as a table of callboard.toml."""
    return f"[backends.{name}]\nprogram = {json.dumps(program(name))}\nmodel = {json.dumps(MODELS[name])}\n"


@contextmanager
def scripted_model(*script):
    """A ScriptedModel in a loopback-only network. Start the programs inside the block, from the same thread."""
    with loopback_only(), ScriptedModel(*script) as model:
        yield model


def environment(home: Path, url: str):
    """A whole environment that points all four programs at `url`, with their settings in `home` and no telemetry."""
    tools = home / "bin"
    for folder in (tools, home / ".codex", home / ".gemini", home / "tmp"):
        folder.mkdir(parents=True, exist_ok=True)
    for name in ("node", "git"):
        if not (tools / name).exists() and (found := shutil.which(name)):
            (tools / name).symlink_to(Path(found).resolve())
    (home / ".codex/config.toml").write_text(
        'model_provider = "scripted"\ncheck_for_update_on_startup = false\n'
        "[analytics]\nenabled = false\n[feedback]\nenabled = false\n[features]\nplugins = false\n"
        "[sandbox_workspace_write]\nexclude_slash_tmp = true\n"
        f'[model_providers.scripted]\nname = "Scripted"\nbase_url = "{url}/v1"\n'
        'env_key = "SCRIPTED_KEY"\nwire_api = "responses"\n'
    )
    gemini = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "model": {"disableLoopDetection": True},  # in a long turn it would ask a second model
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    (home / ".gemini/settings.json").write_text(json.dumps(gemini))
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {
            "priced": {
                "cost": {"input": 3, "output": 15, "cache_read": 0.3},
                "limit": {"context": 10**6, "output": 8000},
                "modalities": {"input": ["text", "image"], "output": ["text"]},
            },
            "unpriced": {},
        },
    }
    opencode = {
        "model": "scripted/priced",
        "provider": {"scripted": provider},
        "enabled_providers": ["scripted"],
        "share": "disabled",
        "agent": {"title": {"disable": True}},
    }
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": f"{tools}:/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
        "SCRIPTED_KEY": KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": KEY,
        "OPENCODE_CONFIG_CONTENT": json.dumps(opencode),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "npm_config_offline": "true",
    }


def git(folder, *words, env):
    subprocess.run(["git", *words], cwd=folder, env=env, check=True, capture_output=True)


def run_alone(name, folder, env):
    """One turn of the program with no Callboard, in a folder that its user trusts."""
    trust = f'projects={{{json.dumps(str(folder))}={{trust_level="trusted"}}}}'
    arguments = {
        "claude": ["-p", "--permission-mode", "acceptEdits"],
        "codex": ["exec", "-c", trust, "-s", "danger-full-access", "-"],
        "gemini": ["-m", MODELS["gemini"], "--approval-mode", "yolo"],
        "opencode": ["run", "--title", "Alone"],
    }
    env = {**env, "PWD": str(folder), "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    done = subprocess.run([program(name), *arguments[name]], cwd=folder, env=env, input=b"Go on.", capture_output=True)
    assert done.returncode == 0, done.stderr
