"""The kinds of forge, and the variables that hold their tokens."""

from collections.abc import Mapping
from typing import Literal

from ..text import MIN_SECRET_LENGTH, redact

ForgeKind = Literal["github", "gitlab", "gitea", "forgejo"]

GITEA_TOKENS = ("GITEA_TOKEN", "FORGEJO_TOKEN")
FORGE_TOKENS = (
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN", "CI_JOB_TOKEN"),
    *GITEA_TOKENS,
)


def without_forge_tokens(env: Mapping[str, str]) -> dict[str, str]:
    """Other variables may repeat a token, as GitLab's CI_REPOSITORY_URL does, so it is blanked in those."""
    tokens = [env[name] for name in FORGE_TOKENS if len(env.get(name, "")) >= MIN_SECRET_LENGTH]
    return {name: redact(value, tokens) for name, value in env.items() if name not in FORGE_TOKENS}
