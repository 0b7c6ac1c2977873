"""The steps from format 1, which release 0.1 wrote, to format 2."""

import re

from . import contents
from .contents import Contents, Fields

CAUSES = {
    "agent_cannot_work": r"(?P<agent>\S+) cannot work: (?P<detail>.*)\nOnce that is mended, run `callboard resume`\.",
    "agent_stopped": r"(?P<agent>\S+) was stopped\. `callboard resume` goes on\.",
    "crashing": r"Callboard's (?P<agent>\S+) keeps crashing: (?P<detail>.*)\. All work is kept\. Try .*",
    "interrupted": r"The run was interrupted\. `callboard resume` goes on\.",
    "lead_ceiling": r"(?P<detail>(?P<agent>\S+) has had \d+ turns \(hard_ceiling_rounds\) and has not finished\.) .*",
}
"""The sentence that format 1 stored for each kind of cause."""


def rename(journal: Contents) -> None:
    for state in journal.states.values():
        contents.rename(state, "terms", "config")
    for _, run in journal.actors("run"):
        for resume in run.get("deferred", ()):
            contents.rename(resume, "terms", "config")
    for _, gate in journal.actors("gate"):
        contents.rename(gate, "sittings", "reviews")
    for message in journal.inbox:
        contents.rename(message.fields, "terms", "config")
        if message.to == "clerk":
            message.to = "recorder"


def cause_of(sentence: str) -> Fields | None:
    for kind, pattern in CAUSES.items():
        if found := re.fullmatch(pattern, sentence, re.DOTALL):
            return {"kind": kind, **found.groupdict()}
    return None


def type_causes(journal: Contents) -> None:
    for stuck in journal.pending("Stuck"):
        del stuck.fields["outcome"]
        reason = stuck.fields.pop("reason")
        # Only the merge queue passed on words that were not Callboard's own.
        stuck.fields["cause"] = cause_of(reason) or {"kind": "git_blocked", "detail": reason}


def place_checks(journal: Contents) -> None:
    """Lanes and checks now say which commits and which branch they are about. Only their run knew that."""
    runs = dict(journal.actors("run"))
    lanes: Fields = journal.states.get("queue", {}).get("lanes", {})
    for id, lane in lanes.items():
        lane["base"] = runs.get(id, {}).get("base", "")
        lane["branch"] = runs.get(id, {}).get("target", "")
    for message in journal.pending("Rebuild", "Stack"):
        message.fields["branch"] = runs.get(message.fields["run"], {}).get("target", "")
    jobs: list[Fields] = [*journal.states.get("supervisor", {}).get("jobs", {}).values()]
    for job in jobs + [message.fields for message in journal.pending("Check")]:
        if job["kind"] != "check":
            continue
        run = runs.get(job["run"], {})
        task = run.get("tasks", {}).get(job["task"])
        job["base"] = run.get("base", "")
        if job["reply_to"] == "queue":
            job.update(scope="queue", since=lanes.get(job["run"], {}).get("tip", ""))
        elif task:
            job.update(scope="task", since=task["base"])
        elif job["id"] == run.get("baseline_job"):
            job.update(scope="base", since=job["base"])
        else:
            job.update(scope="final", since=job["base"])


def name_what_starts(journal: Contents) -> None:
    accounts: list[Fields] = [*journal.states.get("supervisor", {}).get("accounts", {}).values()]
    for fields in accounts + [message.fields for message in journal.pending("Open")]:
        fields["starts"] = "everything" if fields.pop("turns") else "checks"


def name_coming_reviews(journal: Contents) -> None:
    for message in journal.pending("Hear"):
        if message.fields["change"] is None:
            base = message.fields["base"]
            message.fields["change"] = {"base": base, "commit": base, "tree": ""}
            message.tag = "ReviewComing"
