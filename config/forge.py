"""The kinds of forge, and the variables and git settings that hold their tokens."""

import re
from collections.abc import Mapping
from typing import Literal

from ..text import MIN_SECRET_LENGTH, redact, secret_values

ForgeKind = Literal["github", "gitlab", "gitea", "forgejo"]

GITEA_TOKENS = ("GITEA_TOKEN", "FORGEJO_TOKEN")
FORGE_TOKENS = (
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN", "CI_JOB_TOKEN"),
    *GITEA_TOKENS,
)
# A token may stand in the place of the user's name, so any name in a web address counts.
_LOGIN = re.compile(r"https?://[^/\s]+@|\.extraheader=.|^credential\..*password=[^$\s]", re.I | re.S)


def holds_login(key: str, value: str) -> bool:
    """Whether this git setting would give a token to whoever reads it."""
    named = re.search(r"(token|pass|password|secret)$", key, re.I) and secret_values({"TOKEN": value})
    return bool(named or _LOGIN.search(f"{key}={value}"))


def without_forge_tokens(env: Mapping[str, str]) -> dict[str, str]:
    """Other variables may repeat a token, as GitLab's CI_REPOSITORY_URL does, so it is blanked in those."""
    tokens = [env[name] for name in FORGE_TOKENS if len(env.get(name, "")) >= MIN_SECRET_LENGTH]
    kept = {name: redact(value, tokens) for name, value in env.items() if name not in FORGE_TOKENS}
    for name, key in env.items():
        value_name = name.replace("_KEY_", "_VALUE_")
        if name.startswith("GIT_CONFIG_KEY_") and holds_login(key, env.get(value_name, "")):
            # Git refuses a gap in the numbering.
            kept |= {name: "callboard.withheld", value_name: "true"}
    return kept
