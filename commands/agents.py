"""The commands for named agents, which keep their worktree and conversation between tasks."""

from typing import Annotated

from typer import Argument, Context, Option, Typer

from ..errors import BadInput
from ..terminal.output import Span, emit, show, table, tell
from ..terminal.wording import who
from .connect import connect
from .options import Json

agents = Typer(help="List, hire, change and fire named agents.", invoke_without_command=True)

Name = Annotated[str, Argument(metavar="NAME")]
Personality = Annotated[str | None, Option(metavar="TEXT", help="How it should write and behave.")]
Colour = Annotated[str | None, Option("--colour", "--color", metavar="COLOUR", help="Its colour in the console.")]
Backend = Annotated[str | None, Option(metavar="NAME", help="Its agent program; default: the project's.")]
Model = Annotated[str | None, Option(metavar="NAME", help="Its model; default: the backend's.")]
AutoMerge = Annotated[
    bool | None,
    Option(
        "--auto-merge/--no-auto-merge", help="Whether its work lands without `callboard merge`.", show_default=False
    ),
]


@agents.callback()
def _list_by_default(context: Context, json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_agents(json)


@agents.command("list")
def list_agents(json: Json = False) -> None:
    """List the named agents."""
    with connect() as client:
        hires = client.team().hires
    if json:
        emit(*hires)
        return
    if not hires:
        tell("There are no named agents. Hire one with: callboard agents hire ada --role backend-dev")
        return
    rows: list[list[Span]] = [
        [
            who(hire.name),
            hire.role,
            (f"working in {hire.run}" if hire.run else "idle") + (f", {hire.queued} queued" if hire.queued else ""),
            " ".join([hire.backend or "default", hire.model]),
            {None: "default", True: "on", False: "off"}[hire.auto_merge],
            hire.personality,
        ]
        for hire in hires
    ]
    show(table(rows, ["NAME", "ROLE", "STATE", "BACKEND", "AUTO-MERGE", "PERSONALITY"]))


@agents.command()
def roles(json: Json = False) -> None:
    """List the roles that agents can take."""
    with connect() as client:
        found = client.project.roles()
    if json:
        emit(*found)
    else:
        show(table([who(role.name), (role.category, "dim"), role.description] for role in found))


@agents.command()
def hire(
    name: Name,
    role: Annotated[str, Option("--role", metavar="ROLE", help="One of `callboard agents roles`.")],
    personality: Personality = None,
    colour: Colour = None,
    backend: Backend = None,
    model: Model = None,
    auto_merge: AutoMerge = None,
    json: Json = False,
) -> None:
    """Hire a named agent."""
    traits = _given(personality=personality, colour=colour, backend=backend, model=model, auto_merge=auto_merge)
    with connect(hub=True) as client:
        hired = client.hire(name, role, **traits)
    if json:
        emit(hired)
    else:
        tell("Hired ", who(hired.name), f' as {hired.role}. Give it work with: callboard run --agent {hired.name} "…"')


@agents.command("set")
def set_agent(
    name: Name,
    role: Annotated[str | None, Option("--role", metavar="ROLE", help="Its new role.")] = None,
    personality: Personality = None,
    colour: Colour = None,
    backend: Backend = None,
    model: Model = None,
    auto_merge: AutoMerge = None,
    json: Json = False,
) -> None:
    """Change a named agent."""
    traits = _given(
        role=role, personality=personality, colour=colour, backend=backend, model=model, auto_merge=auto_merge
    )
    if not traits:
        raise BadInput("Nothing to change was given. `callboard agents set --help` lists what can be.")
    with connect(hub=True) as client:
        changed = client.set_agent(name, **traits)
    if json:
        emit(changed)
    else:
        tell("Changed ", who(changed.name), ".")


@agents.command()
def fire(name: Name, json: Json = False) -> None:
    """Remove a named agent and its worktree. Unlanded work is saved under a ref."""
    with connect(hub=True) as client:
        refs = client.fire(name)
    if json:
        emit({"name": name, "saved": refs})
    else:
        show([[f"Fired {name}."], *([f"Its unlanded work is kept at {ref}"] for ref in refs)])


def _given(**traits: str | bool | None) -> dict[str, str | bool]:
    return {name: value for name, value in traits.items() if value is not None}
