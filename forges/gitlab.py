"""GitLab, through `glab`. Its merge requests are called pull requests here."""

import re
from typing import Any
from urllib.parse import quote

from ..bus.forge import Comment, Failure, Issue, PullRequest, Thread
from .api import Api
from .protocol import Act, Proposal, guarded, unix_time
from .remotes import Location

DEVELOPER = 30
"""The lowest access level that may push."""
_EDIT = re.compile(r"changed (the description|title)")


def _project(location: Location) -> str:
    return f"projects/{quote(location.path, safe='')}"


@guarded
class GitLab:
    def __init__(self, api: Api, location: Location, fork: Location | None) -> None:
        self._api = api
        self._project = _project(location)
        self._source = _project(fork or location)
        self._writers: dict[str, bool] = {}

    def check(self) -> None:
        self._api.touch(self._project)

    def issue(self, number: int) -> Issue:
        found = self._api.get(f"{self._project}/issues/{number}")
        notes = self._api.pages(f"{self._project}/issues/{number}/notes", sort="asc", per_page=100)
        return Issue(
            number=number,
            url=found["web_url"],
            title=found["title"],
            body=found["description"] or "",
            author=found["author"]["username"],
            open=found["state"] == "opened",
            comments=tuple(self._comment(note) for note in notes if _is_public_comment(note)),
        )

    def is_open(self, number: int) -> bool:
        return self._api.get(f"{self._project}/issues/{number}")["state"] == "opened"

    def _comment(self, note: Any) -> Comment:
        author = note["author"]["username"]
        return Comment(
            id=str(note["id"]),
            author=author,
            body=note["body"],
            trusted=self.can_write(author),
            changed=unix_time(note["updated_at"]),
        )

    def labelled(self, label: str) -> dict[int, str]:
        rows = self._api.pages(f"{self._project}/issues", labels=label, state="opened", sort="asc", per_page=100)
        return {each["iid"]: each["updated_at"] for each in rows}

    def labeller(self, number: int, label: str) -> Act | None:
        events = self._api.pages(f"{self._project}/issues/{number}/resource_label_events", per_page=100)
        added = [each for each in events if each["action"] == "add" and each["label"] and each["user"]]
        put = [each for each in added if each["label"]["name"].lower() == label.lower()]
        last = max(put, key=lambda each: each["id"], default=None)
        return Act(last["user"]["username"], unix_time(last["created_at"])) if last else None

    def edits(self, number: int) -> list[Act]:
        notes = self._api.pages(f"{self._project}/issues/{number}/notes", sort="asc", per_page=100)
        changes = (note for note in notes if note["system"] and _EDIT.search(note["body"]))
        return [Act(note["author"]["username"], unix_time(note["updated_at"])) for note in changes]

    def can_write(self, user: str) -> bool:
        if user not in self._writers:
            members = self._api.pages(f"{self._project}/members/all", query=user, per_page=100)
            self._writers[user] = any(e["username"] == user and e["access_level"] >= DEVELOPER for e in members)
        return self._writers[user]

    def propose(self, proposal: Proposal) -> str:
        source = self._api.get(self._source)["id"]
        requests = f"{self._project}/merge_requests"
        for each in self._api.pages(requests, source_branch=proposal.branch, state="opened"):
            if each["source_project_id"] == source:
                text = proposal.over(each["description"])
                return self._api.write("PUT", f"{requests}/{each['iid']}", description=text)["web_url"]
        return self._api.write(
            "POST",
            f"{self._source}/merge_requests",
            source_branch=proposal.branch,
            target_branch=proposal.base,
            target_project_id=source if self._source == self._project else self._api.get(self._project)["id"],
            title=proposal.title,
            description=proposal.text,
        )["web_url"]

    def pull_request(self, number: int) -> PullRequest:
        found = self._api.get(f"{self._project}/merge_requests/{number}")
        state = found["state"] if found["state"] in ("merged", "closed") else "open"
        return PullRequest(state=state, base=found["target_branch"], author=found["author"]["username"])

    def threads(self, number: int) -> list[Thread]:
        threads: list[Thread] = []
        for discussion in self._api.pages(f"{self._project}/merge_requests/{number}/discussions", per_page=100):
            notes = [note for note in discussion["notes"] if _is_public_comment(note)]
            if any(not note.get("resolved") for note in notes):
                position: dict[str, Any] = notes[0].get("position") or {}
                thread = Thread(
                    comments=tuple(map(self._comment, notes)),
                    reply_to=discussion["id"],
                    path=position.get("new_path") or "",
                    line=position.get("new_line") or position.get("old_line"),
                )
                threads.append(thread)
        return threads

    def failures(self, number: int, commit: str) -> list[Failure]:
        """The pipeline may run in the fork, and on a merge of the commit rather than on the commit itself."""
        request = self._api.get(f"{self._project}/merge_requests/{number}")
        if not (pipeline := request.get("head_pipeline")) or request["sha"] != commit:
            return []
        project = f"projects/{pipeline['project_id']}"
        commits = f"{project}/repository/commits"
        if pipeline["sha"] != commit and commit not in self._api.get(f"{commits}/{pipeline['sha']}")["parent_ids"][1:]:
            return []
        jobs = self._api.pages(f"{commits}/{pipeline['sha']}/statuses", pipeline_id=pipeline["id"], per_page=100)
        return [
            Failure(
                name=job["name"], log=self._api.log(f"{project}/jobs/{job['id']}/trace") or job["description"] or ""
            )
            for job in jobs
            if job["status"] == "failed" and not job["allow_failure"]
        ]

    def reply(self, number: int, to: str, text: str) -> None:
        place = f"discussions/{quote(to)}/notes" if to else "notes"
        self._api.write("POST", f"{self._project}/merge_requests/{number}/{place}", body=text)


def _is_public_comment(note: Any) -> bool:
    """An internal note stays out, since what an agent has read may be repeated in public."""
    return not (note["system"] or note.get("internal"))
