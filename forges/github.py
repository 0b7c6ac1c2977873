"""GitHub, through `gh`."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn
from urllib.parse import quote

from ..bus.forge import Comment, Failure, Issue, PullRequest, Thread
from ..errors import BadInput
from .api import Api
from .command_line import CommandLine
from .github_rows import login, read_comment, read_issue, read_pull_request
from .protocol import Act, ForgeError, Proposal, guarded, unix_time
from .remotes import Location

_FAILED = ("failure", "error", "timed_out", "startup_failure")
_COMMENTS = """comments(first: 100, after: $after) {
  pageInfo { hasNextPage endCursor }
  nodes { fullDatabaseId body author { login } pullRequestReview { authorCanPushToRepository state } }
}"""
_THREADS = f"""query($owner: String!, $name: String!, $number: Int!, $cursor: String, $after: String) {{
  repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{
    reviewThreads(first: 50, after: $cursor) {{
      pageInfo {{ hasNextPage endCursor }}
      nodes {{ id isResolved path line originalLine {_COMMENTS} }}
    }}
  }} }}
}}"""
_MORE_COMMENTS = f"""query($id: ID!, $after: String) {{
  node(id: $id) {{ ... on PullRequestReviewThread {{ {_COMMENTS} }} }}
}}"""
_REVIEWS = """query($owner: String!, $name: String!, $number: Int!, $cursor: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviews(first: 100, after: $cursor, states: [COMMENTED, CHANGES_REQUESTED]) {
      pageInfo { hasNextPage endCursor }
      nodes { fullDatabaseId body author { login } authorCanPushToRepository }
    }
  } }
}"""
_EDITS = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) {
    editor { login }
    lastEditedAt
    timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) {
      nodes { ... on RenamedTitleEvent { actor { login } createdAt } }
    }
  } }
}"""


def _create(gh: CommandLine, head: str, proposal: Proposal, *where: str) -> str | ForgeError:
    options = (f"--head={head}", f"--base={proposal.base}", f"--title={proposal.title}", "--body-file=-")
    created = gh.run("pr", "create", *where, *options, stdin=proposal.text)
    addresses = re.findall(r"https?://\S+", created.out)
    return addresses[-1] if created.code == 0 and addresses else gh.failure(created)


@guarded
class GitHub:
    def __init__(self, gh: CommandLine, api: Api, location: Location, fork: Location | None) -> None:
        self._gh = gh
        self._api = api
        self._location = location
        self._fork = fork
        self._repo = f"repos/{quote(location.slug)}"
        self._writers: dict[str, bool] = {}

    def check(self) -> None:
        self._api.touch(self._repo)

    def issue(self, number: int) -> Issue:
        return read_issue(number, self._api.get(f"{self._repo}/issues/{number}"), self._comments(number))

    def is_open(self, number: int) -> bool:
        return read_issue(number, self._api.get(f"{self._repo}/issues/{number}"), ()).open

    def _comments(self, number: int) -> Iterator[Comment]:
        for row in self._api.pages(f"{self._repo}/issues/{number}/comments", per_page=100):
            yield read_comment("c", row, self.can_write)

    def labelled(self, label: str) -> dict[int, str]:
        rows = self._api.pages(f"{self._repo}/issues", labels=label, state="open", direction="asc", per_page=100)
        return {each["number"]: each["updated_at"] for each in rows if "pull_request" not in each}

    def labeller(self, number: int, label: str) -> Act | None:
        events = self._api.pages(f"{self._repo}/issues/{number}/events", per_page=100)
        put = [each for each in events if each["event"] == "labeled" and each["label"]["name"].lower() == label.lower()]
        return Act(login(put[-1]["actor"]), unix_time(put[-1]["created_at"])) if put else None

    def edits(self, number: int) -> list[Act]:
        owner, name = self._location.slug.split("/")
        found = self._query(_EDITS, owner=owner, name=name, number=number)["repository"]["issue"]
        renamings = [(each["actor"], each["createdAt"]) for each in found["timelineItems"]["nodes"]]
        changes = [(found["editor"], found["lastEditedAt"]), *renamings]
        return [Act(login(user), unix_time(time)) for user, time in changes if time]

    def can_write(self, user: str) -> bool:
        if user not in self._writers:
            try:
                found = self._api.get(f"{self._repo}/collaborators/{quote(user)}/permission")
                self._writers[user] = found["permission"] in ("admin", "write")
            except ForgeError as error:
                # GitHub tells this only to those who can push themselves, and has no answer for an app.
                if error.status not in (403, 404):
                    raise
                self._writers[user] = user.lower() == self._location.owner.lower()
        return self._writers[user]

    def propose(self, proposal: Proposal) -> str:
        head = f"{(self._fork or self._location).owner}:{proposal.branch}"
        repository = f"--repo={self._location.host}/{self._location.slug}"
        created = _create(self._gh, head if self._fork else proposal.branch, proposal, repository)
        if isinstance(created, str):
            return created
        if not (found := self._api.get(f"{self._repo}/pulls", head=head, state="open")):
            raise created
        self._api.write("PATCH", f"{self._repo}/pulls/{found[0]['number']}", body=proposal.over(found[0]["body"]))
        return found[0]["html_url"]

    def pull_request(self, number: int) -> PullRequest:
        return read_pull_request(self._api.get(f"{self._repo}/pulls/{number}"))

    def threads(self, number: int) -> list[Thread]:
        threads = [
            self._thread(each) for each in self._nodes(_THREADS, "reviewThreads", number) if not each["isResolved"]
        ]
        reviews = [
            _review_comment("v", each, each) for each in self._nodes(_REVIEWS, "reviews", number) if each["body"]
        ]
        alone = [Thread(comments=(each,)) for each in (*reviews, *self._comments(number))]
        return [*(thread for thread in threads if thread.comments), *alone]

    def _thread(self, thread: Any) -> Thread:
        page = thread["comments"]
        rows = list(page["nodes"])
        while page["pageInfo"]["hasNextPage"]:
            page = self._query(_MORE_COMMENTS, id=thread["id"], after=page["pageInfo"]["endCursor"])["node"]["comments"]
            rows += page["nodes"]
        sent = [each for each in rows if each["pullRequestReview"] and each["pullRequestReview"]["state"] != "PENDING"]
        return Thread(
            comments=tuple(_review_comment("r", each, each["pullRequestReview"]) for each in sent),
            reply_to=rows[0]["fullDatabaseId"],
            path=thread["path"],
            line=thread["line"] or thread["originalLine"],
        )

    def _nodes(self, query: str, field: str, number: int) -> Iterator[Any]:
        owner, name = self._location.slug.split("/")
        cursor = None
        while True:
            found = self._query(query, owner=owner, name=name, number=number, cursor=cursor)
            page = found["repository"]["pullRequest"][field]
            yield from page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return
            cursor = page["pageInfo"]["endCursor"]

    def _query(self, query: str, **variables: object) -> Any:
        found = self._api.ask("graphql", query=query, variables=variables)
        if found.get("errors"):
            raise ForgeError(f"{self._location.host} refused a query: {found['errors'][0]['message']}")
        return found["data"]

    def failures(self, number: int, commit: str) -> list[Failure]:
        about = f"{self._repo}/commits/{commit}"
        runs = self._api.pages(f"{about}/check-runs", within="check_runs", per_page=100)
        statuses = self._api.pages(f"{about}/status", within="statuses", per_page=100)
        return [
            *(Failure(name=each["name"], log=self._log(each)) for each in runs if each["conclusion"] in _FAILED),
            *(Failure(name=e["context"], log=e["description"] or "") for e in statuses if e["state"] in _FAILED),
        ]

    def _log(self, run: Any) -> str:
        in_actions = run["app"] and run["app"].get("slug") == "github-actions"
        log = self._api.log(f"{self._repo}/actions/jobs/{run['id']}/logs") if in_actions else ""
        return log or "\n".join(filter(None, (run["output"][part] for part in ("title", "summary", "text"))))

    def reply(self, number: int, to: str, text: str) -> None:
        place = f"pulls/{number}/comments/{to}/replies" if to else f"issues/{number}/comments"
        self._api.write("POST", f"{self._repo}/{place}", body=text)


def _review_comment(prefix: str, row: Any, review: Any) -> Comment:
    id = f"{prefix}{row['fullDatabaseId']}"
    return Comment(id=id, author=login(row["author"]), body=row["body"], trusted=review["authorCanPushToRepository"])


class PathRemote:
    """A remote that is a folder, such as a mirror. `gh` knows where its pull requests go, and nothing more is read."""

    def __init__(self, gh: CommandLine) -> None:
        self._gh = gh

    def check(self) -> None:
        pass

    def propose(self, proposal: Proposal) -> str:
        created = _create(self._gh, proposal.branch, proposal)
        if isinstance(created, str):
            return created
        listed = self._gh.run("pr", "list", f"--head={proposal.branch}", "--state=open", "--json=url")
        try:
            return json.loads(listed.out)[0]["url"]
        except (ValueError, LookupError, TypeError):
            raise created from None

    def pull_request(self, number: int) -> PullRequest:
        return PullRequest(state="open", base="", author="")

    def threads(self, number: int) -> list[Thread]:
        return []

    def failures(self, number: int, commit: str) -> list[Failure]:
        return []

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise BadInput(
            "The remote is a folder, so it has no issues. Point it at a forge.", "`git remote set-url` does that."
        )

    issue = is_open = labelled = labeller = edits = can_write = reply = _refuse
