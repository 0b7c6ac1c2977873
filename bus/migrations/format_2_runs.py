"""Format 2's run: explicit states and causes, a task's attempt apart from its assignment, and records of landings."""

import re
from typing import Any

from .contents import Contents, Entries, Fields, Pending
from .format_2 import cause_of

KEPT = (
    *("serial", "config", "request", "mode", "modules", "phase", "started", "since", "seconds", "areas", "streaks"),
    *("wants", "spend", "repairs", "deferred", "summary", "report", "rating", "note"),
)
DONE = ("merged", "unchanged", "completed", "dispensed")


def reshape_runs(journal: Contents) -> None:
    for message in journal.pending("Propose"):
        message.fields["action"]["flag"] = message.fields.pop("flag")
    for message in journal.pending("Begin"):
        message.fields["run_branch"] = f"callboard/{message.to.partition('/')[2]}"
    for message in journal.pending("Forget"):
        message.fields["branch"] = f"callboard/{message.fields['run']}"
    for id, old in list(journal.actors("run")):
        journal.states[f"run/{id}"] = _run(journal, id, old)


def _run(journal: Contents, id: str, old: Fields) -> Fields:
    run = {name: old[name] for name in KEPT if name in old}
    flags = old.get("config", {}).get("flags", {})
    tasks: Fields = old.get("tasks", {})
    asked = _open_questions(journal, id) if old.get("consults") else []
    run["tasks"] = Entries({key: _task(task) for key, task in tasks.items()})
    run["goal"] = "merge_part" if old.get("partial") else "merge" if old.get("forced") else "build"
    run["delivery"] = "pull_request" if flags.get("pr") else "hold" if flags.get("no_merge") else "as_set"
    run["plan"] = _plan(old, sum(step in ("plan", "assign") for step in asked))
    run["chats"] = asked.count("chat")
    run["actions"] = Entries({action["id"]: action for action in _actions(journal, id, old, flags)})
    run["branch"] = {"name": f"callboard/{id}", **{key: old.get(key, "") for key in ("target", "base", "tip", "tree")}}
    run["baseline"] = {"commit": old.get("base", ""), "job": old.get("baseline_job", ""), "result": old.get("baseline")}
    run["final"] = _final(old)
    run["validation"] = "done" if old.get("validated") else "due"
    if "validate" in asked or "decide" in asked:
        run["validation"] = "asked" if "validate" in asked else "repairing"
    run["landings"] = _landings(old)
    if old.get("url"):
        run["pull_request"] = {"url": old["url"], "tip": old["tip"]}
    return run | _life(journal, id, old)


def _open_questions(journal: Contents, id: str) -> list[str]:
    """The steps of the questions to leads that are about no task, wherever each is on its way."""
    leads = [lead for address, lead in journal.actors("lead") if address.startswith(f"{id}/")]
    questions = [question for lead in leads for question in lead.get("questions", ())]
    questions += [each.fields for each in journal.pending("Consult") if each.to.startswith(f"lead/{id}/")]
    answers = [each.fields for each in journal.pending("Consulted") if each.to == f"run/{id}"]
    return [each["step"] for each in (*(question["turn"] for question in questions), *answers) if not each["task"]]


def _task(old: Fields) -> Fields:
    def some(*names: str) -> Fields:
        return {name: old[name] for name in names}

    report = old["report"] | {"subject": old["subject"]}
    return {
        "assignment": {"agent": old["role"], "task": old["text"], **some("id", "why", "needs", "files", "exports")},
        "attempt": {
            **some("agent", "job", "base", "commit", "behind", "change", "conflicts", "check", "verdicts"),
            "report": report,
            "description": report if report["summary"] else None,
            "failed_review": old["review"],
            "denied_tree": old["denied"],
        },
        "instruction": {"step": old["step"], "why": old["cause"], "feedback": old["feedback"]},
        "unheard": old["notes"],
        **some("area", "parent", "depth", "number", "rank", "state", "counts", "queued", "claimed", "action"),
        **some("merged_at", "landed", "reason", "origin"),
    }


def _plan(old: Fields, unanswered: int) -> Fields:
    plan: Fields = {name: old[name] for name in ("revisions", "question", "proposal", "tech") if name in old}
    plan["approved_text" if old.get("tasks") else "text"] = old.get("plan", "")
    if errand := old.get("errand"):
        plan.update(state="drafting", template=errand["template"], feedback=errand["feedback"], unanswered=unanswered)
        if errand["standing"]:
            plan["text"], plan["proposal"] = errand["standing"]
    elif old.get("question"):
        plan["state"] = "asking"
    elif (action := old.get("plan_action")) and old.get("proposal"):
        plan.update(state="proposed" if action["state"] == "pending" else action["state"], action=action["id"])
    return plan


def _actions(journal: Contents, id: str, old: Fields, flags: Fields) -> list[Fields]:
    actions: list[Fields] = []
    for area, width in old.get("caps", {}).items():
        actions.append(_granted(id, "parallelize", area, "max_parallel", width))
    for key, amount in old.get("raised", {}).items():
        area, _, setting = key.partition(":")
        actions.append(_granted(id, "raise_budget", area, setting, amount))
    actions += [each | {"flag": "" if each["evidence"] else "--parallel"} for each in old.get("widenings", {}).values()]
    actions += old.get("raises", {}).values()
    if plan := old.get("plan_action"):
        actions.append(plan | {"flag": "--yes" if flags.get("yes") else ""})
    book = journal.states.get("approvals", {})
    proposed = {each.fields["action"]["id"]: each.fields["action"] for each in journal.pending("Propose")}
    known: Fields = {**proposed, **book.get("pending", {}), **book.get("closed", {})}
    # A task forgot its action on hearing the decision, so any decision on these is still on its way.
    waiting = (task["action"] for task in old.get("tasks", {}).values() if task["action"] in known)
    return [*actions, *(known[action] | {"state": "pending"} for action in waiting)]


def _granted(run: str, type: str, area: str, setting: str, amount: float) -> Fields:
    about = {"type": type, "run": run, "area": area, "setting": setting, "amount": amount}
    return {"id": f"{run}-{area}-{setting}", "summary": f"Raise {setting} to {amount:g}", "state": "approved", **about}


def _final(old: Fields) -> Fields:
    if old.get("final_job"):
        return {"commit": old["final_tip"], "job": old["final_job"]}
    if not old.get("checked"):
        return {}
    baseline: Fields = old.get("baseline") or {}
    command = "" if old.get("unchecked") else baseline.get("command") or "the check"
    return {"commit": old["checked"], "result": {"passed": True, "command": command}}


def _landings(old: Fields) -> list[Fields]:
    """Only the ends of the last landing were kept, so any earlier ones become one."""
    if not old.get("landed"):
        return []
    base, tip = old["landed"]
    tasks = sorted((task for task in old["tasks"].values() if task["landed"]), key=lambda task: task["merged_at"])
    first = next((n for n, task in enumerate(tasks) if task["base"] == base), 0)
    landings: list[Fields] = []
    if earlier := tasks[:first]:
        landings.append({"base": earlier[0]["base"], "tip": earlier[-1]["commit"], "commits": _commits(earlier)})
    return [*landings, {"base": base, "tip": tip, "commits": _commits(tasks[first:])}]


def _commits(tasks: list[Fields]) -> dict[str, str]:
    return {task["id"]: task["commit"] for task in tasks}


def _life(journal: Contents, id: str, old: Fields) -> Fields:
    phase = old.get("phase", "create")
    if old.get("landing"):
        return {"life": "delivering"}
    if ending := old.get("ending"):
        # How far the halt had come was not kept, and it is safe to repeat.
        journal.inbox.append(Pending("supervisor", "Halt", {"run": id, "token": ending["token"], "drain": False}))
        cause = _cause(old, ending["outcome"], ending["reason"])
        return {"life": "halting", "ending": {"cause": cause, "phase": phase, "token": ending["token"]}}
    if old.get("outcome"):
        return {
            "life": "ended",
            "ending": {"cause": _cause(old, old["outcome"], old.get("reason", "")), "phase": phase},
        }
    return {}


def _cause(old: Fields, outcome: str, reason: str) -> Fields:
    tasks: list[Any] = list(old.get("tasks", {}).values())
    unfinished = any(task["state"] not in DONE for task in tasks)
    # The next steps, which a reason used to spell out, are now offered beside it.
    detail = re.sub(r"[^.\n]*`callboard [^\n]*", "", reason).strip()
    match outcome:
        case "landed":
            return {"kind": "partly_landed" if unfinished else "landed", "detail": detail}
        case "ready":
            return {"kind": "pull_request", "detail": old["url"]} if old.get("url") else {"kind": "held"}
        case "answered":
            carried = re.search(r"carried over to run (\w+)", reason)
            return {"kind": "carried_over", "detail": carried[1]} if carried else {"kind": "nothing_to_change"}
        case "failed" if not tasks:
            agent, _, problem = detail.partition(" could not plan: ")
            return {"kind": "planning_failed", "agent": agent, "detail": problem}
        case "failed":
            return {"kind": "tasks_failed" if unfinished else "final_check_failed", "detail": detail}
        case "stopped":
            return cause_of(reason) or {"kind": "stopped"}
        case _:
            return cause_of(reason) or _waiting_for(old, tasks, detail)


def _waiting_for(old: Fields, tasks: list[Fields], detail: str) -> Fields:
    if old.get("question"):
        return {"kind": "question", "detail": old["question"]}
    if "(budget_" in detail:
        return {"kind": "budget_spent", "detail": detail}
    if plan := old.get("plan_action"):
        kinds = {"pending": "plan_waits", "denied": "plan_denied"}
        return {"kind": kinds.get(plan["state"], "decided")}
    if any(task["state"] == "held" for task in tasks):
        return {"kind": "protected_change", "detail": detail.rstrip(".")}
    return {"kind": "git_blocked", "detail": detail}  # its sentence is the detail alone, and its offer is to resume
