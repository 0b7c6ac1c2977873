"""Gitea and Forgejo, over the API that they share."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote

from ..bus.forge import Comment, Failure, Issue, PullRequest, Thread
from .api import Api
from .github_rows import login, read_comment, read_issue, read_pull_request
from .protocol import Act, ForgeError, Proposal, guarded, unix_time
from .remotes import Location

_FAILED = ("failure", "error")
_WRITING = ("owner", "admin", "write")
_SAME_MOMENT_SECONDS = 1
"""An act and the issue's time of change are stamped one after the other, in whole seconds."""


def _act(row: Any) -> Act:
    return Act(login(row["user"]), unix_time(row["created_at"]))


def _writes_code(team: Any) -> bool:
    return team["permission"] in ("owner", "admin") or team["units_map"].get("repo.code") in _WRITING


@guarded
class Gitea:
    def __init__(self, api: Api, location: Location, fork: Location | None) -> None:
        self._api = api
        self._location = location
        self._fork = fork
        self._repo = f"repos/{quote(location.slug)}"
        self._writers: dict[str, bool] = {}

    def _list(self, path: str, within: str | None = None, **query: str | int) -> Iterator[Any]:
        return self._api.pages(f"{self._repo}/{path}", within=within, linked=False, limit=50, **query)

    def check(self) -> None:
        self._api.touch(self._repo)

    def issue(self, number: int) -> Issue:
        return read_issue(number, self._api.get(f"{self._repo}/issues/{number}"), self._comments(number))

    def is_open(self, number: int) -> bool:
        return read_issue(number, self._api.get(f"{self._repo}/issues/{number}"), ()).open

    def _comments(self, number: int) -> Iterator[Comment]:
        for row in self._api.get(f"{self._repo}/issues/{number}/comments"):
            yield read_comment("c", row, self.can_write)

    def labelled(self, label: str) -> dict[int, str]:
        # Gitea ignores a label that it does not know, and lists every issue.
        rows = self._list("issues", labels=label, state="open", type="issues")
        marked = (each for each in rows if label.lower() in (mark["name"].lower() for mark in each["labels"]))
        return dict(sorted((each["number"], each["updated_at"]) for each in marked))

    def labeller(self, number: int, label: str) -> Act | None:
        # The body is "1" where a label was added, and empty where it was taken off.
        added = [
            e for e in self._list(f"issues/{number}/timeline") if e["type"] == "label" and e["body"] and e["label"]
        ]
        put = [each for each in added if each["label"]["name"].lower() == label.lower()]
        return _act(put[-1]) if put else None

    def edits(self, number: int) -> list[Act]:
        """Gitea tells only when anything last changed. Unless a writer acted just then, it may have been the text."""
        found = self._api.get(f"{self._repo}/issues/{number}")
        changed = unix_time(found["updated_at"])
        rows = self._list(f"issues/{number}/timeline")
        acts = (_act(each) for each in rows if each["type"] in ("label", "comment", "assignees", "milestone"))
        if any(act.time >= changed - _SAME_MOMENT_SECONDS and self.can_write(act.by) for act in acts):
            return []
        return [Act(login(found["user"]), changed)]

    def can_write(self, user: str) -> bool:
        if user not in self._writers:
            self._writers[user] = self._ask_access(user)
        return self._writers[user]

    def _ask_access(self, user: str) -> bool:
        try:
            found = self._api.get(f"{self._repo}/collaborators/{quote(user)}/permission")
        except ForgeError as error:
            if error.status == 404:
                return False
            if error.status != 403:
                raise
            return self._is_shown_to_write(user)  # only a repository's admins may ask that
        # A team's rights are set for each part of the repository, and this answer may then be "read".
        return found["permission"] in _WRITING or self._is_shown_to_write(user)

    def _is_shown_to_write(self, user: str) -> bool:
        """Issues can be assigned to those who write, and to members of the repository's teams, even if they read."""
        if user not in self._assignees:
            return False
        if all(map(_writes_code, self._teams)):
            return True
        return any(self._is_member(user, team) for team in self._teams if _writes_code(team))

    @cached_property
    def _assignees(self) -> set[str]:
        return set(map(login, self._api.get(f"{self._repo}/assignees")))

    @cached_property
    def _teams(self) -> list[Any]:
        try:
            return self._api.get(f"{self._repo}/teams")
        except ForgeError as error:
            if error.status != 405:  # a person owns the repository
                raise
            return []

    def _is_member(self, user: str, team: Any) -> bool:
        try:
            self._api.touch(f"teams/{team['id']}/members/{quote(user)}")
        except ForgeError as error:
            if error.status not in (403, 404):  # a team's members are shown only to each other
                raise
            return False
        return True

    def propose(self, proposal: Proposal) -> str:
        head = f"{self._fork.owner}:{proposal.branch}" if self._fork else proposal.branch
        pulls = f"{self._repo}/pulls"
        try:
            found = self._api.write(
                "POST", pulls, head=head, base=proposal.base, title=proposal.title, body=proposal.text
            )
        except ForgeError as error:
            if error.status != 409 or not (old := self._open_one(proposal.branch)):
                raise
            found = self._api.write("PATCH", f"{pulls}/{old['number']}", body=proposal.over(old["body"]))
        return found["html_url"]

    def _open_one(self, branch: str) -> Any:
        source = (self._fork or self._location).slug.lower()
        for each in self._list("pulls", state="open"):
            if (
                each["head"]["ref"] == branch
                and each["head"]["repo"]
                and each["head"]["repo"]["full_name"].lower() == source
            ):
                return each
        return None

    def pull_request(self, number: int) -> PullRequest:
        return read_pull_request(self._api.get(f"{self._repo}/pulls/{number}"))

    def threads(self, number: int) -> list[Thread]:
        """Gitea has no threads as such. The comments on one line are a conversation, and its first says if resolved."""
        reviews = [each for each in self._list(f"pulls/{number}/reviews") if each["state"] != "PENDING"]
        on_lines: dict[tuple[str, int, int], list[Any]] = {}
        for review in (each for each in reviews if each["comments_count"]):
            for row in self._api.get(f"{self._repo}/pulls/{number}/reviews/{review['id']}/comments"):
                on_lines.setdefault((row["path"], row["position"], row["original_position"]), []).append(row)
        threads: list[Thread] = []
        for (path, new, old), rows in on_lines.items():
            rows.sort(key=lambda row: row["id"])
            if not rows[0]["resolver"]:
                place = json.dumps({"path": path, "new_position": new, "old_position": old})
                comments = tuple(read_comment("r", row, self.can_write) for row in rows)
                threads.append(Thread(comments=comments, reply_to=place, path=path, line=new or old))
        asking = (
            e for e in reviews if e["body"] and e["state"] in ("COMMENT", "REQUEST_CHANGES") and not e["dismissed"]
        )
        alone = [*(read_comment("v", each, self.can_write) for each in asking), *self._comments(number)]
        return [*threads, *(Thread(comments=(each,)) for each in alone)]

    def failures(self, number: int, commit: str) -> list[Failure]:
        failed = [each for each in self._list(f"commits/{commit}/status", "statuses") if each["status"] in _FAILED]
        jobs = self._failed_jobs(commit) if any("/actions/runs/" in each["target_url"] for each in failed) else []
        failures: list[Failure] = []
        for status in failed:
            # A job's status is called "workflow / job (event)".
            ids = [job["id"] for job in jobs if f" / {job['name']} (" in status["context"]]
            log = self._api.log(f"{self._repo}/actions/jobs/{ids[0]}/logs") if ids else ""
            failures.append(Failure(name=status["context"], log=log or status["description"]))
        return failures

    def _failed_jobs(self, commit: str) -> list[Any]:
        try:
            runs = list(self._list("actions/runs", "workflow_runs", head_sha=commit))
            jobs = [job for run in runs for job in self._list(f"actions/runs/{run['id']}/jobs", "jobs")]
        except ForgeError as error:
            if error.status not in (403, 404):  # Forgejo, and Gitea before 1.25, list no jobs
                raise
            return []
        return [job for job in jobs if job.get("conclusion") in _FAILED]

    def reply(self, number: int, to: str, text: str) -> None:
        if to:
            comment = {**json.loads(to), "body": text}
            self._api.write("POST", f"{self._repo}/pulls/{number}/reviews", event="COMMENT", comments=[comment])
        else:
            self._api.write("POST", f"{self._repo}/issues/{number}/comments", body=text)
