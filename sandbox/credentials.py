"""Where users keep their credentials on disk."""

import functools
import os
import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice

FILES = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", ".local/share/kwalletd", ".config/op"),
    *(".aws", ".azure", ".config/gcloud", ".boto", ".s3cfg", ".oci", ".config/doctl", ".config/hcloud"),
    *(".kube", ".docker/config.json", ".config/containers/auth.json", ".config/helm/registry", ".config/rclone"),
    *(".terraform.d/credentials.tfrc.json", ".terraformrc", ".pulumi/credentials.json", ".vault-token"),
    *(".config/sops", ".fly/config.yml", ".config/netlify", ".local/share/com.vercel.cli", ".config/.wrangler"),
    *(".git-credentials", ".config/git/credentials", ".config/gh", ".config/hub", ".config/glab-cli", ".config/tea"),
    *(".pypirc", ".gem/credentials", ".local/share/gem/credentials", ".cache/huggingface/token", ".pgpass", ".my.cnf"),
    *(".claude/.credentials.json", ".claude.json", ".codex/auth.json", ".local/share/opencode/auth.json"),
    *(".gemini/oauth_creds.json", ".gemini/.env", ".config/github-copilot"),
    *(".bash_history", ".zsh_history", ".mozilla", ".config/google-chrome", ".config/chromium"),
    *("Library/Keychains", "Library/Cookies", "Library/Application Support/Google/Chrome"),
    ".local/share/callboard",
    "Library/Application Support/callboard",
)
"""Relative to the home folder."""
INSTALLERS_FILES = (
    ".netrc",
    ".cargo/credentials.toml",
    ".cargo/credentials",
    ".sbt/.credentials",
    ".ivy2/.credentials",
)
"""The set-up installs packages with these. Nothing else gets them."""
PROGRAMS_SETTINGS = (
    *(".claude/settings.json", ".claude/settings.local.json", ".mcp.json", ".codex/config.toml"),
    *(".gemini/settings.json", ".gemini/.env", "opencode.json", "opencode.jsonc"),
    *(f"{folder}/opencode.{kind}" for folder in (".opencode", ".config/opencode") for kind in ("json", "jsonc")),
)
"""In the home folder or the checkout. They may hold the key of a model or an MCP server."""
MOVED_BY = {
    **dict.fromkeys(("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR"), ""),
    **dict.fromkeys(("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "GH_CONFIG_DIR", "GNUPGHOME"), ""),
    "KUBECONFIG": "",
    "DOCKER_CONFIG": "config.json",
    "CLAUDE_CONFIG_DIR": ".credentials.json",
    "CODEX_HOME": "auth.json",
}
"""Variables that name a credential's place, each with the file in that place if not all of it is one."""
SYSTEM_FILES = ("/run/secrets",)
SEARCHED_LEVELS = 3
"""Of the checkout, which reaches `apps/web/.env`."""
MOST_ENTRIES = 500
"""Of a folder in it. One that has more holds data or packages."""
REMEMBERED_SECONDS = 30
_IN_A_CHECKOUT = re.compile(r"\.env(rc)?(\.(?!.*(example|sample|template|dist)).+)?|.+\.env|\.dev\.vars|\.npmrc")
_BASE_FOLDERS = {".config/": "XDG_CONFIG_HOME", ".local/share/": "XDG_DATA_HOME"}


def files(names: Collection[str], home: str, env: Mapping[str, str]) -> Iterator[str]:
    """The real paths of those that exist. A manager of dotfiles may have put links in a folder, or in its place."""
    for path in _candidates(names, home, env):
        if os.path.isabs(path) and os.path.exists(path) and not path.startswith("/dev/"):
            yield os.path.realpath(path)
            with suppress(OSError), os.scandir(path) as entries:
                yield from [os.path.realpath(entry) for entry in entries if entry.is_symlink() and entry.is_file()]


def in_checkout(checkout: str) -> list[str]:
    """The real paths of its files of variables. A worktree has its own of those that git tracks or `copy` names."""
    return _search(checkout, time.monotonic() // REMEMBERED_SECONDS)


@functools.lru_cache(maxsize=16)
def _search(checkout: str, period: float) -> list[str]:
    found = [os.path.join(checkout, name) for name in PROGRAMS_SETTINGS]
    folders = [checkout]
    for level in range(SEARCHED_LEVELS):
        entries = [entry for folder in folders for entry in _entries(folder, MOST_ENTRIES if level else None)]
        found += [entry.path for entry in entries if _IN_A_CHECKOUT.fullmatch(entry.name)]
        inner = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
        folders = [entry.path for entry in inner if entry.name[0] != "." and entry.name != "node_modules"]
    return [os.path.realpath(path) for path in found if os.path.isfile(path)]


def _entries(folder: str, most: int | None) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(islice(entries, most))
    return []


def _candidates(names: Collection[str], home: str, env: Mapping[str, str]) -> Iterator[str]:
    yield from SYSTEM_FILES
    for name in names:
        yield os.path.join(home, name)
        for folder, variable in _BASE_FOLDERS.items():
            if name.startswith(folder) and env.get(variable):
                yield os.path.join(env[variable], name.removeprefix(folder))
    for variable, name in MOVED_BY.items():
        for place in filter(None, env.get(variable, "").split(os.pathsep)):
            yield os.path.join(place, name) if name else place
