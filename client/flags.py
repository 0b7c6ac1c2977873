"""The flags that orders take, and how a wrong one is refused."""

from collections.abc import Collection, Iterable
from typing import TypedDict

from pydantic import ValidationError

from ..bus.work import Flags
from ..config import suggestion
from ..errors import BadInput


class RunFlags(TypedDict, total=False):
    yes: bool
    parallel: int | None
    budget: float | None
    no_merge: bool
    pr: bool
    skip_permissions: bool
    no_sandbox: bool


def require_known(given: Iterable[str], known: Collection[str], what: str) -> None:
    for name in given:
        if name not in known:
            raise BadInput(f'There is no {what} "{name}".{suggestion(name, list(known))}')


def read_flags(flags: RunFlags) -> Flags:
    """Of `no_merge` and `pr`, the one given last counts."""
    require_known(flags, RunFlags.__annotations__, "flag")
    last = next((name for name, on in reversed(flags.items()) if on and name in ("no_merge", "pr")), None)
    try:
        return Flags.model_validate(flags).but(no_merge=last == "no_merge", pr=last == "pr")
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"--{first['loc'][0]} {first['msg'].removeprefix('Input ')}.") from None
