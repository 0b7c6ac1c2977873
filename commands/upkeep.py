"""The commands that set a repository up, examine it and tidy it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from ..terminal.output import at_terminal, emit, field, note, paragraph, show, tell
from ..terminal.wording import count
from .connect import connect, here, offer_repository
from .options import Json

if TYPE_CHECKING:
    from ..workspace.pool import Cleaned


def init(json: Json = False) -> None:
    """Write a short callboard.toml with what was detected.

    It never overwrites one. Callboard also works without it.
    """
    if not json:
        offer_repository()
    with connect() as client:
        found = client.project.init()
        path = client.project.root / "callboard.toml"
    if json:
        emit({"file": str(path), **found})
        return
    missing = {
        "backend": "none is installed; `callboard doctor` says how to get one",
        "setup": "none",
        "check": "none was found; set one, or work lands unchecked",
    }
    tell(f"Wrote {path}")
    show(line for key, text in found.items() for line in field(key, text or missing[key], "" if text else "yellow"))
    tell('Next: callboard run "what you want"' if found["backend"] else "Next: callboard doctor")


def doctor(
    check: Annotated[bool, Option("--check", help="Also run the set-up and the check, in a private copy.")] = False,
    bundle: Annotated[
        Path | None, Option("--bundle", metavar="FILE", help="Also write a redacted zip file for a bug report.")
    ] = None,
    json: Json = False,
) -> None:
    """Check that a run could start here. No model is called.

    It exits 1 if something would stop a run.
    """
    from ..client.doctor import examine

    findings = examine(dict(os.environ), here(), run_check=check)
    problems = sum(not finding.ok for finding in findings)
    if json:
        emit(*map(vars, findings))
    else:
        width = max(len(finding.name) for finding in findings)
        for finding in findings:
            mark = ("✗", "red") if not finding.ok else ("-", "dim") if finding.remedy else ("✓", "green")
            show(paragraph(finding.detail, lead=[mark, (f" {finding.name:<{width}}  ", "bold")]))
            if finding.remedy and not finding.detail.endswith("not used here"):
                show(paragraph(finding.remedy, "dim" if finding.ok else "yellow", [" " * (width + 4)]))
        tell(f"\n{count(problems, 'problem')} would stop a run." if problems else "\nReady to run.")
    if bundle:
        from ..client.report import write_bundle

        write_bundle(bundle, findings, dict(os.environ), here())
        note(f"Wrote {bundle}. Read it before you share it.")
    raise Exit(1 if problems else 0)


def clean(json: Json = False) -> None:
    """Remove the worktrees that nobody holds and the kept set-ups, and say how much disk they took.

    Those of live runs and named agents stay. Unlanded work is first saved under a ref.
    """
    with connect() as client:
        if at_terminal() and not json:
            note("Cleaning. Installed dependencies can take a while to delete…")
        cleaned = client.project.clean()
    if json:
        emit(*({**vars(each), "path": str(each.path)} for each in cleaned))
        return
    show(
        [f"Unlanded work is saved at {place}"]
        for each in cleaned
        for place in (each.saved_ref, each.saved_files)
        if place
    )
    removed = [each for each in cleaned if each.removed]
    left_out = [each for each in cleaned if each.kind == "left-out files"]
    kept = [each for each in cleaned if not each.removed and each not in left_out]
    if removed:
        tell(f"Removed {_amounts(removed)}.")
    if kept:
        tell(f"Kept {_amounts(kept)}, in use.")
    for each in left_out:
        tell(f"Kept {_amounts([each])}, which may be work. Delete them when you like: {each.path}")
    if not cleaned:
        tell("There is nothing to clean.")


def _amounts(cleaned: "Sequence[Cleaned]") -> str:
    from rich.filesize import decimal

    worktrees = [each for each in cleaned if each.kind == "worktree"]
    parts = [f"the {each.kind} ({decimal(each.bytes)})" for each in cleaned if each.kind != "worktree"]
    if worktrees:
        parts.insert(0, f"{count(len(worktrees), 'worktree')} ({decimal(sum(each.bytes for each in worktrees))})")
    return ", ".join(parts)
