"""Gitea and Forgejo, over the API that they share."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ..bus.forge import Comment, Failure, Issue, PullRequest, Thread
from ..errors import BadInput
from .api import Api
from .protocol import ForgeError, Proposal, guarded
from .remotes import Location

_FAILED = ("failure", "error")


def _login(user: Any) -> str:
    return user["login"] if user else "Ghost"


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
        found = self._api.get(f"{self._repo}/issues/{number}")
        if found.get("pull_request"):
            raise BadInput(f"#{number} is a pull request, not an issue.")
        return Issue(
            number=number,
            url=found["html_url"],
            title=found["title"],
            body=found["body"],
            author=_login(found["user"]),
            open=found["state"] == "open",
            comments=tuple(self._comments(number)),
        )

    def _comments(self, number: int) -> list[Comment]:
        return [self._comment("c", each) for each in self._api.get(f"{self._repo}/issues/{number}/comments")]

    def _comment(self, prefix: str, row: Any) -> Comment:
        author = _login(row["user"])
        return Comment(id=f"{prefix}{row['id']}", author=author, body=row["body"], trusted=self.can_write(author))

    def labelled(self, label: str) -> dict[int, str]:
        # Gitea ignores a label that it does not know, and lists every issue.
        rows = self._list("issues", labels=label, state="open", type="issues")
        marked = (each for each in rows if label.lower() in (mark["name"].lower() for mark in each["labels"]))
        return dict(sorted((each["number"], each["updated_at"]) for each in marked))

    def labeller(self, number: int, label: str) -> str | None:
        # The body is "1" where a label was added, and empty where it was taken off.
        added = [
            e for e in self._list(f"issues/{number}/timeline") if e["type"] == "label" and e["body"] and e["label"]
        ]
        put = [each for each in added if each["label"]["name"].lower() == label.lower()]
        return _login(put[-1]["user"]) if put else None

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
            # Only a repository's admins may ask that. Others can read whom its issues can be assigned to.
            return user in map(_login, self._api.get(f"{self._repo}/assignees"))
        return found["permission"] in ("owner", "admin", "write")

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
        found = self._api.get(f"{self._repo}/pulls/{number}")
        state = "merged" if found["merged"] else found["state"]
        return PullRequest(state=state, base=found["base"]["ref"], author=_login(found["user"]))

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
                comments = tuple(self._comment("r", row) for row in rows)
                threads.append(Thread(comments=comments, reply_to=place, path=path, line=new or old))
        asking = (
            e for e in reviews if e["body"] and e["state"] in ("COMMENT", "REQUEST_CHANGES") and not e["dismissed"]
        )
        alone = [*(self._comment("v", each) for each in asking), *self._comments(number)]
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
