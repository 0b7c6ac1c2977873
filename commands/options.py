"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, CallbackParam, Context, Option


def _last_delivery_counts(context: Context, parameter: CallbackParam, given: bool) -> bool:
    """Flags are read in the order in which they were typed."""
    other = "pr" if parameter.name == "no_merge" else "no_merge"
    if given and other in context.params:
        context.params[other] = False
    return given


Run = Annotated[str, Argument(metavar="RUN", help="A run's id; default: the latest run.", show_default=False)]
InRun = Annotated[str, Option("--run", metavar="RUN", help="Default: the latest run.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line, and nothing else.")]
Invite = Annotated[Path | None, Option("--invite", metavar="FILE", help="Use the hub that this invite names.")]

Solo = Annotated[bool, Option("--solo", help="One agent, picked by the router. No lead.")]
OneAgent = Annotated[str, Option(metavar="NAME", help="One agent: this role or named agent.", show_default=False)]
Yes = Annotated[bool, Option("--yes", "-y", help="Approve the plan, and nothing else.")]
Parallel = Annotated[
    int | None, Option("--parallel", metavar="N", help="Authorise N agents at once under each lead, for this run.")
]
Budget = Annotated[float | None, Option("--budget", metavar="USD", help="The most that this run may spend.")]
NoMerge = Annotated[
    bool,
    Option(
        "--no-merge", help="Stop before your branch; `callboard merge` lands it later.", callback=_last_delivery_counts
    ),
]
Pr = Annotated[
    bool,
    Option(
        "--pr", help="Push the run branch and open a pull request, instead of landing.", callback=_last_delivery_counts
    ),
]
SkipPermissions = Annotated[bool, Option("--skip-permissions", help="Let agents run any command without asking.")]
NoSandbox = Annotated[
    bool, Option("--no-sandbox", help="Run agents, set-up and checks with all your rights. Agents then ask.")
]
Attach = Annotated[
    list[Path] | None,
    Option("--attach", metavar="FILE", help="A spec or a screenshot for the agents. It does not land. Repeatable."),
]
Detach = Annotated[bool, Option("--detach", help="Print the run's id and return. The run goes on.")]
