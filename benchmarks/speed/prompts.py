"""The bytes of each step's prompt, as an agent receives it, with and without a conversation to resume."""

import json
import sys
from pathlib import Path

from .figures import cells, heading
from .stage import CALLBOARD, Stage

PLAN = "[PLAN]\nAdd an orders table, then serve it.\n[/PLAN]\n" + json.dumps(
    [
        {"id": "table", "agent": "backend-dev", "task": "Add the orders table"},
        {"id": "api", "agent": "backend-dev", "task": "Serve /orders"},
    ]
)
PASS, FAIL = "VERDICT: PASS", "VERDICT: FAIL\n1. Errors are swallowed in the handler."
SCRIPT = [
    ("`plan`", PLAN, {}),
    ("`plan`, after feedback", PLAN, {}),
    ("`work`", "SUMMARY: added the table", {"orders.txt": "table\n"}),
    ("`work`, another task", "SUMMARY: served", {"orders.txt": "api\n"}),
    ("`review`", PASS, {}),
    ("`review`, another task", FAIL, {}),
    ("`fix`", "SUMMARY: errors are raised", {"orders.txt": "better api\n"}),
    ("`review`, of the fix", FAIL, {}),
    ("`decide`", '[{"id": "api", "agent": "backend-dev", "task": "Raise every error"}]', {}),
    ("", "SUMMARY: every error is raised", {"orders.txt": "best api\n"}),
    ("", PASS, {}),
    ("`resolve`", "SUMMARY: kept both", {"orders.txt": "table\nbest api\n"}),
    ("", PASS, {}),
    ("`validate`", "Everything is there.", {}),
    ("`chat`", "@architect: Add billing", {}),
    ("`map`", '{"modules": [{"name": "billing", "responsibility": "Invoices"}]}', {}),
    ("`assign`", "@dev-billing: Write invoices", {}),
    ("", "SUMMARY: wrote invoices", {"billing.txt": "invoices\n"}),
    ("", PASS, {}),
    ("`validate`, again", "Everything is there.", {}),
]
"""What the turn is, its reply, and the files that it writes. One agent works at a time, so the order is fixed."""


def prompts(kind, *arguments):
    with Stage() as stage:
        command = json.dumps([sys.executable, str(Path(__file__).with_name("reciter.py")), *arguments])
        settings = f'backend = "scripted"\ncheck = "true"\n[backends.scripted]\n{kind} = {command}\n'
        (stage.repo / "callboard.toml").write_text(settings)
        (stage.folder / "script.json").write_text(json.dumps(SCRIPT))
        stage.call(CALLBOARD, "run", "Add an orders API", "--parallel", "1", codes=(3,))
        stage.call(CALLBOARD, "say", "Keep it small", "--yes", "--parallel", "1")
        stage.call(CALLBOARD, "say", "Now add billing", "--yes", "--parallel", "1")
        return [(stage.folder / f"prompt-{number}").read_bytes() for number in range(len(SCRIPT))]


def shared_start(one, other):
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


def measure(plan):
    whole, resumed = prompts("command"), prompts("acp", "--acp")
    yield heading("Step", "Whole", "Start shared with an earlier prompt", "To an agent that keeps its conversation")
    for number, (name, _, _) in enumerate(SCRIPT):
        shared = max((shared_start(whole[number], other) for other in whole[:number]), default=0)
        if name:
            yield cells(name, f"{len(whole[number]):,}", f"{shared:,}", f"{len(resumed[number]):,}")
