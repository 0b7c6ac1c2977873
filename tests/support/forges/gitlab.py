"""A scripted stand-in for GitLab, written from the manual of its REST API."""

from .stand_in import TOKEN, StandIn, Talk, route

PROJECTS = {"team%2Fapp": 1, "me%2Fapp": 2}
REQUEST = "merge_requests/{iid}"
EDITS = {"title": "changed title from **a** to **b**", "body": "changed the description"}


class GitLabStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.env = {"GITLAB_TOKEN": TOKEN, "GLAB_SEND_TELEMETRY": "false", "API_PROTOCOL": "http"}
        self.settings = 'forge = "gitlab"\n'
        self.routes = {
            "GET issues": self._issues,
            "GET issues/{iid}": self._one_issue,
            "GET issues/{iid}/notes": self._notes,
            "GET issues/{iid}/resource_label_events": self._label_events,
            "GET members/all": self._members,
            "GET merge_requests": self._requests,
            f"GET {REQUEST}": self._one_request,
            f"PUT {REQUEST}": self._one_request,
            f"GET {REQUEST}/discussions": self._discussions,
            f"POST {REQUEST}/discussions/{{id}}/notes": self._reply,
            f"POST {REQUEST}/notes": self._add_note,
            "GET repository/commits/{sha}/statuses": self._statuses,
            "GET jobs/{id}/trace": self._trace,
        }

    def url(self, owner):
        return f"{self.address}/{owner}/app.git"

    def answer(self, method, path, query, body):
        project, _, rest = path.removeprefix("/api/v4/projects/").partition("/")
        if not rest:
            return 200, {"id": PROJECTS[project]}, {}
        if (method, rest) == ("POST", "merge_requests"):
            assert body["target_project_id"] == 1
            head = f"{project.partition('%')[0]}:{body['source_branch']}"
            return 201, self._row(self.open_pull(head, body["target_branch"], body["title"], body["description"])), {}
        assert project in ("team%2Fapp", "1")
        key, parts = route(self.routes, method, rest)
        return self.routes[key](query, body, *parts)

    def _row(self, entry):
        return {
            "iid": entry.number,
            "title": entry.title,
            "description": entry.body or None,
            "author": {"username": entry.by},
            "state": "opened" if entry.state == "open" else entry.state,
            "updated_at": "2026-01-01T00:00:00.000Z",
            "web_url": f"{self.address}/team/app/-/{'merge_requests' if entry.head else 'issues'}/{entry.number}",
            "source_project_id": 2 if entry.head.startswith("me:") else 1,
            "target_branch": entry.base,
            "sha": entry.commit,
            "head_pipeline": {"id": 7, "project_id": 1, "sha": entry.commit},
        }

    def _note(self, note, **more):
        return {
            "id": note.id,
            "body": note.text,
            "author": {"username": note.by},
            "system": False,
            "updated_at": note.time,
            **more,
        }

    def _issues(self, query, _):
        return self.page([self._row(each) for each in self.labelled(query["labels"])], query)

    def _one_issue(self, _, __, number):
        entry = self.entries.get(int(number))
        return (200, self._row(entry), {}) if entry and not entry.head else (404, {"message": "404 Not found"}, {})

    def _notes(self, query, _, number):
        unseen = [self._note(self.note("colleague", "Not public"), **{flag: True}) for flag in ("system", "internal")]
        entry = self.entries[int(number)]
        edits = [self._note(edit, system=True, body=EDITS[edit.text]) for edit in entry.edits]
        return self.page([*unseen, *edits, *map(self._note, entry.notes)], query)

    def _label_events(self, query, _, number):
        rows = [
            {"id": mark.id, "action": "add", "user": {"username": mark.by}, "label": {"name": mark.text}}
            | {"created_at": mark.time}
            for mark in self.entries[int(number)].labels
        ]
        return self.page(rows, query)

    def _members(self, query, _):
        levels = {"stranger-2": 40, "stranger": 20} | dict.fromkeys(self.writers, 30)
        rows = [{"username": name, "access_level": level} for name, level in levels.items() if query["query"] in name]
        return self.page(rows, query)

    def _requests(self, query, _):
        same = (each for each in self.entries.values() if each.head.endswith(f":{query['source_branch']}"))
        return self.page([self._row(each) for each in same if each.state == "open"], query)

    def _one_request(self, _, body, number):
        entry = self.entries[int(number)]
        if body:
            entry.body = body["description"]
        return 200, self._row(entry), {}

    def comment(self, number, by, text):
        if self.entries[number].head:
            self.entries[number].talks.append(Talk("", 0, [self.note(by, text)]))
        else:
            super().comment(number, by, text)

    review = comment

    def _discussions(self, query, _, number):
        def discussion(talk):
            place = {"position": {"new_path": talk.path, "new_line": talk.line}} if talk.path else {}
            notes = [self._note(note, resolved=talk.resolved, **place) for note in talk.notes]
            return {"id": f"{talk.notes[0].id:040x}", "notes": notes}

        return self.page(list(map(discussion, self.entries[int(number)].talks)), query)

    def _reply(self, _, body, number, id):
        talk = next(talk for talk in self.entries[int(number)].talks if talk.notes[0].id == int(id, 16))
        talk.notes.append(self.note("me", body["body"]))
        return 201, self._note(talk.notes[-1]), {}

    def _add_note(self, _, body, number):
        self.comment(int(number), "me", body["body"])
        return 201, {}, {}

    def _statuses(self, query, _, commit):
        latest = {job["name"]: job for job in self.jobs if job["commit"] == commit}
        rows = [
            {"id": job["id"], "name": name, "description": job["text"], "allow_failure": False}
            | {"status": "success" if job["passed"] else "failed"}
            for name, job in latest.items()
        ]
        return self.page(rows, query)

    def _trace(self, _, __, id):
        job = next(job for job in self.jobs if job["id"] == int(id))
        return (200, job["log"], {}) if "log" in job else (404, {"message": "404 Not found"}, {})
