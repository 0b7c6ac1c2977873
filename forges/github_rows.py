"""Reads the replies of GitHub's REST API that Gitea and Forgejo have copied."""

from collections.abc import Callable, Iterable
from typing import Any

from ..bus.forge import Comment, Issue, PullRequest
from ..errors import BadInput
from .protocol import unix_time


def login(user: Any) -> str:
    """A deleted account has none."""
    return user["login"] if user else "ghost"


def read_issue(number: int, row: Any, comments: Iterable[Comment]) -> Issue:
    if row.get("pull_request") is not None:
        raise BadInput(f"#{number} is a pull request, not an issue.")
    return Issue(
        number=number,
        url=row["html_url"],
        title=row["title"],
        body=row.get("body") or "",
        author=login(row["user"]),
        open=row["state"] == "open",
        comments=tuple(comments),
    )


def read_comment(prefix: str, row: Any, can_write: Callable[[str], bool]) -> Comment:
    author = login(row["user"])
    return Comment(
        id=f"{prefix}{row['id']}",
        author=author,
        body=row["body"],
        trusted=can_write(author),
        changed=unix_time(row["updated_at"]),
    )


def read_pull_request(row: Any) -> PullRequest:
    state = "merged" if row["merged"] else row["state"]
    return PullRequest(state=state, base=row["base"]["ref"], author=login(row["user"]))
