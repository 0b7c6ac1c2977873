"""A scripted stand-in for GitHub. Its REST replies are checked against, and its GraphQL runs on, GitHub's schemas."""

import graphql

from . import schemas
from .stand_in import PAGE, TOKEN, StandIn, route

HOST = "github.localhost"
"""The one host to which gh speaks plain HTTP. The stand-in is its proxy, so the name is never looked up."""
REPO = "/repos/{owner}/{repo}"
TIME = "2026-01-01T00:00:00Z"


def _connection(rows):
    def resolve(_, after=None, **__):
        start = int(after or 0)
        more = {"hasNextPage": bool(rows[start + PAGE :]), "endCursor": str(start + PAGE)}
        return {"nodes": rows[start : start + PAGE], "pageInfo": more}

    return resolve


class GitHubStandIn(StandIn):
    def __init__(self):
        super().__init__()
        schemas.graphql_schema()
        self.env = {"GH_TOKEN": TOKEN, "HTTP_PROXY": self.address, "GH_TELEMETRY": "0", "DO_NOT_TRACK": "1"}
        self.settings = ""
        self.routes = {
            f"GET {REPO}": lambda query, body: (200, {"full_name": "team/app"}, {}),
            f"GET {REPO}/issues": self._issues,
            f"GET {REPO}/issues/{{issue_number}}": self._one_issue,
            f"GET {REPO}/issues/{{issue_number}}/comments": self._comments,
            f"POST {REPO}/issues/{{issue_number}}/comments": self._add_comment,
            f"GET {REPO}/issues/{{issue_number}}/events": self._events,
            f"GET {REPO}/collaborators/{{username}}/permission": self._permission,
            f"GET {REPO}/pulls": self._pulls,
            f"GET {REPO}/pulls/{{pull_number}}": self._one_pull,
            f"PATCH {REPO}/pulls/{{pull_number}}": self._one_pull,
            f"POST {REPO}/pulls/{{pull_number}}/comments/{{comment_id}}/replies": self._reply,
            f"GET {REPO}/commits/{{ref}}/check-runs": self._check_runs,
            f"GET {REPO}/commits/{{ref}}/status": self._status,
            f"GET {REPO}/actions/jobs/{{job_id}}/logs": lambda query, body, id: (302, "", {"Location": f"/logs/{id}"}),
        }

    def url(self, owner):
        return f"http://{HOST}/{owner}/app.git"

    def answer(self, method, path, query, body):
        if path == "/graphql":
            root = {"repository": self._repository, "node": self._node, "createPullRequest": self._create}
            result = graphql.graphql_sync(schemas.graphql_schema(), body["query"], root, None, body.get("variables"))
            assert not result.errors, result.errors
            return 200, result.formatted, {}
        if path.startswith("/logs/"):
            return 200, next(job["log"] for job in self.jobs if path == f"/logs/{job['id']}"), {}
        key, (owner, repo, *parts) = route(self.routes, method, path)
        assert (owner, repo) == ("team", "app")
        schemas.check_request(key, query, body)
        status, reply, headers = self.routes[key](query, body, *parts)
        return status, schemas.checked_reply(key, status, reply), headers

    def _common(self, entry):
        return {
            "number": entry.number,
            "title": entry.title,
            "body": entry.body or None,
            "user": {"login": entry.by},
            "state": "open" if entry.state == "open" else "closed",
            "updated_at": TIME,
            "html_url": f"http://{HOST}/team/app/{'pull' if entry.head else 'issues'}/{entry.number}",
        }

    def _issues(self, query, _):
        return self.page([self._common(each) for each in self.labelled(query["labels"])], query)

    def _one_issue(self, _, __, number):
        if not (entry := self.entries.get(int(number))):
            return 404, {"message": "Not Found"}, {}
        return 200, self._common(entry) | ({"pull_request": {}} if entry.head else {}), {}

    def _comments(self, query, _, number):
        notes = self.entries[int(number)].notes
        rows = [{"id": e.id, "body": e.text, "user": {"login": e.by}, "updated_at": e.time} for e in notes]
        return self.page(rows, query)

    def _add_comment(self, _, body, number):
        self.comment(int(number), "me", body["body"])
        return 201, {}, {}

    def _events(self, query, _, number):
        marks = self.entries[int(number)].labels
        rows = [
            {"event": "labeled", "actor": {"login": mark.by}, "label": {"name": mark.text}, "created_at": mark.time}
            for mark in marks
        ]
        return self.page(rows, query)

    def _permission(self, _, __, user):
        return 200, {"permission": "write" if user in self.writers else "read"}, {}

    def _open_pulls(self, head):
        return [each for each in self.entries.values() if each.head == head and each.state == "open"]

    def _pulls(self, query, _):
        return self.page([self._common(each) for each in self._open_pulls(query["head"])], query)

    def _one_pull(self, _, body, number):
        entry = self.entries[int(number)]
        if body:
            entry.body = body["body"]
        return 200, self._common(entry) | {"merged": entry.state == "merged", "base": {"ref": entry.base}}, {}

    def _reply(self, _, body, number, id):
        talk = next(talk for talk in self.entries[int(number)].talks if talk.notes[0].id == int(id))
        talk.notes.append(self.note("me", body["body"]))
        return 201, {}, {}

    def _check_runs(self, query, _, commit):
        runs = [
            {"id": job["id"], "name": job["name"], "conclusion": "failure", "app": {"slug": "github-actions"}}
            for job in self.jobs
            if job["commit"] == commit and "log" in job
        ]
        return self.page(runs, query, "check_runs")

    def _status(self, query, _, commit):
        latest = {job["name"]: job for job in self.jobs if job["commit"] == commit and "log" not in job}
        rows = [
            {"context": name, "state": "success" if job["passed"] else "failure", "description": job["text"]}
            for name, job in latest.items()
        ]
        return self.page(rows, query, "statuses")

    def _repository(self, _, owner, name, **__):
        assert (owner, name) == ("team", "app")
        switches = ("hasIssuesEnabled", "hasWikiEnabled", "mergeCommitAllowed", "rebaseMergeAllowed")
        return dict.fromkeys((*switches, "squashMergeAllowed"), True) | {
            "id": "R_1",
            "sshUrl": f"git@{HOST}:team/app.git",
            "name": "app",
            "owner": {"__typename": "Organization", "login": "team"},
            "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "main"},
            "pullRequests": self._pulls_of_branch,
            "pullRequest": lambda _, number: self._pull_node(self.entries[number]),
            "issue": lambda _, number: self._issue_node(self.entries[number]),
        }

    def _issue_node(self, entry):
        acts = {edit.text: ({"__typename": "User", "login": edit.by}, edit.time) for edit in entry.edits}
        editor, edited = acts.get("body", (None, None))
        actor, renamed = acts.get("title", (None, None))
        renamings = [{"__typename": "RenamedTitleEvent", "actor": actor, "createdAt": renamed}] if renamed else []
        return {"editor": editor, "lastEditedAt": edited, "timelineItems": {"nodes": renamings}}

    def _pulls_of_branch(self, _, headRefName, **__):
        found = [each for owner in ("team", "me") for each in self._open_pulls(f"{owner}:{headRefName}")]
        return {"nodes": list(map(self._pull_node, found))}

    def _pull_node(self, entry):
        owner, branch = entry.head.split(":")
        return {
            "id": f"PR_{entry.number}",
            "number": entry.number,
            "url": self._common(entry)["html_url"],
            "state": entry.state.upper(),
            "baseRefName": entry.base,
            "headRefName": branch,
            "isCrossRepository": owner != "team",
            "headRepositoryOwner": {"__typename": "User", "id": owner, "login": owner},
            "reviews": _connection(list(map(self._note_node, entry.reviews))),
            "reviewThreads": _connection(list(map(self._talk_node, entry.talks))),
        }

    def _note_node(self, note):
        access = {"authorCanPushToRepository": note.by in self.writers, "state": "COMMENTED"}
        author = {"__typename": "User", "login": note.by}
        return {
            "fullDatabaseId": str(note.id),
            "body": note.text,
            "author": author,
            "pullRequestReview": access,
        } | access

    def _talk_node(self, talk):
        return {
            "__typename": "PullRequestReviewThread",
            "id": str(talk.notes[0].id),
            "isResolved": talk.resolved,
            "path": talk.path,
            "line": talk.line,
            "comments": _connection(list(map(self._note_node, talk.notes))),
        }

    def _node(self, _, id):
        talks = (talk for entry in self.entries.values() for talk in entry.talks)
        return next(self._talk_node(talk) for talk in talks if str(talk.notes[0].id) == id)

    def _create(self, _, input):
        head = input["headRefName"] if ":" in input["headRefName"] else f"team:{input['headRefName']}"
        assert not self._open_pulls(head)
        return {
            "pullRequest": self._pull_node(self.open_pull(head, input["baseRefName"], input["title"], input["body"]))
        }
