"""What the page can have done in a project."""

import tempfile
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Base64Bytes, BaseModel, Field

from ..client import Client, Following
from ..client.backlog import FollowingBacklog
from ..errors import BadInput


class Upload(BaseModel):
    name: Annotated[str, Field(pattern=r"^[^/\x00]*[^/\x00.][^/\x00]*$", max_length=255)]
    content: Base64Bytes


@contextmanager
def _as_files(uploads: Sequence[Upload]) -> Generator[list[Path]]:
    with tempfile.TemporaryDirectory(prefix="callboard-") as folder:
        paths = [Path(folder, str(number), upload.name) for number, upload in enumerate(uploads)]
        for path, upload in zip(paths, uploads, strict=True):
            try:
                path.parent.mkdir()
                path.write_bytes(upload.content)
            except OSError as error:
                raise BadInput(f"Cannot attach {upload.name}: {error.strerror}.") from None
        yield paths


def start(
    client: Client,
    request: str,
    solo: bool = False,
    agent: str = "",
    parallel: int | None = None,
    budget: float | None = None,
    no_merge: bool = False,
    files: Sequence[Upload] = (),
) -> Following:
    with _as_files(files) as attach:
        return client.run(
            request, solo=solo, agent=agent, parallel=parallel, budget=budget, no_merge=no_merge, attach=attach
        )


def say(client: Client, text: str, run: str, to: str = "", files: Sequence[Upload] = ()) -> Following:
    with _as_files(files) as attach:
        return client.say(text, run=run, to=to, attach=attach)


def resume(client: Client, run: str, retry: bool = True, budget: float | None = None) -> Following:
    return client.resume(run, retry=retry, budget=budget)


def revise(client: Client, run: str) -> Following | None:
    return client.revise(run)


def stop(client: Client, run: str, agent: str = "") -> None:
    client.stop(run, agent=agent)


def approve(
    client: Client,
    id: str,
    run: str,
    always: bool = False,
    plan: list[dict[str, Any]] | None = None,
    amount: float | None = None,
) -> Following | None:
    """The run goes on if this approval is what lets it. One that the user had stopped stays stopped."""
    before = _ways_on(client, run)
    client.approve(id, always=always, plan=plan, amount=amount)
    return client.resume(run, retry=False) if _ways_on(client, run) - before else None


def _ways_on(client: Client, run: str) -> set[str]:
    try:
        return {offer.order for offer in client.status(run).offers} & {"resume", "go_on"}
    except BadInput:  # a proposal to raise a cap outlasts its run
        return set()


def deny(client: Client, id: str) -> None:
    client.deny(id)


def merge(client: Client, run: str, commit: str) -> Following:
    return client.merge(run, commit=commit)


def revert(client: Client, agent: str, run: str, commit: str) -> Following:
    return client.revert(agent, run=run, commit=commit)


def undo(client: Client, commits: Annotated[list[str], Field(min_length=1)]) -> str:
    return client.undo(commits)


def hire(client: Client, name: str, role: str, personality: str = "", colour: str = "", backend: str = "") -> object:
    return client.hire(name, role, personality=personality, colour=colour, backend=backend or None)


def fire(client: Client, name: str) -> object:
    return client.fire(name)


def set_auto_merge(client: Client, name: str, on: bool) -> object:
    return client.set_agent(name, auto_merge=on)


def set_area(client: Client, key: str, values: dict[Literal["max_parallel", "budget_usd"], int | float | None]) -> None:
    """`values` holds only what the user has changed."""
    client.project.set_area(key, **values)


def set_budget(client: Client, budget_usd: int | float | None) -> None:
    client.project.set_budget(budget_usd)


def rate(client: Client, run: str, rating: int | None = None, note: str | None = None) -> None:
    client.rate(rating, run=run, note=note)


def clear_memory(client: Client) -> None:
    client.project.clear_memory()


def add_item(
    client: Client,
    request: str = "",
    issue: str = "",
    solo: bool = False,
    agent: str = "",
    files: Sequence[Upload] = (),
) -> object:
    requests = [request] if request.strip() else []
    with _as_files(files) as attach:
        return client.backlog.add(*requests, issues=issue.split(), solo=solo, agent=agent, attach=attach)


def remove_item(client: Client, id: str) -> None:
    client.backlog.remove(id)


def run_backlog(
    client: Client, yes: bool, delivery: Literal["as_set", "hold", "pull_request"], budget: float | None = None
) -> FollowingBacklog:
    return client.backlog.run(yes=yes, budget=budget, no_merge=delivery == "hold", pr=delivery == "pull_request")


def stop_backlog(client: Client) -> None:
    client.backlog.stop()


CALLS = (
    *(start, say, resume, revise, stop, approve, deny, merge, revert, undo),
    *(hire, fire, set_auto_merge, set_area, set_budget, rate, clear_memory),
    *(add_item, remove_item, run_backlog, stop_backlog),
)
