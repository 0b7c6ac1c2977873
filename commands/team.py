"""The commands about who does the work, and what they are told."""

import sys
from typing import Annotated

from typer import Argument, Option

from ..errors import BadInput
from ..terminal.output import emit, paragraph, show, table, tell
from ..terminal.wording import count, who
from .connect import connect
from .options import Json


def route(
    task: Annotated[str, Argument(metavar="TASK", help="A task; - reads one task a line from standard input.")],
    json: Json = False,
) -> None:
    """Show which role the router picks for a task, with no model call."""
    if not task.strip():
        raise BadInput('The task is empty. Give one, as in: callboard route "add an index to orders"')
    with connect() as client:
        tasks = [task]
        if task == "-":
            with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as stream:
                tasks = [line.strip() for line in stream if line.strip()]
        picks = client.project.route(tasks)
    if json:
        emit(*(pick._asdict() for pick in picks))
    else:
        show(table([who(p.agent), ("sure", "green") if p.sure else ("not sure", "yellow"), p.why] for p in picks))


def memory(
    clear: Annotated[bool, Option("--clear", help="Forget all of it, for every repository.")] = False,
    json: Json = False,
) -> None:
    """Show or clear what Callboard remembers between runs."""
    with connect() as client:
        if clear:
            client.project.clear_memory()
        found = client.project.memory()
    if json:
        emit(found)
        return
    if not (found.patterns or found.candidates or found.preferences or found.projects):
        tell("Memory is cleared." if clear else "Nothing is remembered yet.")
        return
    sections = {
        "Review issues that recur, which developers are told of": [
            f"{p.text} ({p.count} times)" for p in found.patterns
        ],
        "Review issues that are not taught yet": [pattern.text for pattern in found.candidates],
        "Tech preferences, newest first": found.preferences,
        "Projects, newest first": [f"{project.project}: {project.request}" for project in found.projects],
    }
    for title, items in sections.items():
        if items:
            show([[(title, "bold")], *(line for item in items for line in paragraph(item, lead=["  - "])), []])
    tell(("`callboard memory --clear` forgets all of it.", "dim"))


def prompts(
    names: Annotated[
        list[str] | None, Argument(metavar="NAME", help="Print these built-in templates.", show_default=False)
    ] = None,
    export: Annotated[
        bool, Option("--export", help="Copy them, or all, to .callboard/prompts, where your edits override them.")
    ] = False,
    json: Json = False,
) -> None:
    """List, print or export the prompt templates."""
    with connect() as client:
        project = client.project
        if export:
            files = {
                str(path.relative_to(project.root)): new for path, new in project.export_prompts(names or ()).items()
            }
            if json:
                emit(*({"file": file, "written": new} for file, new in files.items()))
                return
            show([f"Wrote {file}" if new else f"Kept your {file}"] for file, new in files.items())
            return
        if names:
            texts = {name: project.prompt(name) for name in names}
            if json:
                emit(*({"name": name, "text": text} for name, text in texts.items()))
                return
            show([text.rstrip("\n")] for text in texts.values())
            return
        found = project.prompts()
    if json:
        emit(*(prompt._asdict() for prompt in found))
        return
    show(table([prompt.name, ("yours", "yellow") if prompt.overridden else ("built in", "dim")] for prompt in found))
    tell((f"{count(len(found), 'template')}. Change one with: callboard prompts --export NAME", "dim"))
