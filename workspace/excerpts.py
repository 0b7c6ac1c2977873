"""The part of a change that fits in a prompt."""

from ..text import clip
from .git import Git


def excerpt(git: Git, base: str, commit: str, limit: int) -> str:
    """A summary and then the patch, in at most `limit` characters. The summary is the last to be cut."""
    text = git.diff(base, commit, "--stat=120", "-p")
    summary, start, patch = text.partition("diff --git ")
    summary = clip(summary, limit // 2) if len(text) > limit else summary
    return summary + clip(start + patch, limit - len(summary))
