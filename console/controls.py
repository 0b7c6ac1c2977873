"""What the page can have done in a project."""

from ..client import Client, Following

HOLD_THE_RUN = ("plan", "accept", "raise_budget", "protected_change")
"""A run finishes as `waiting` on these actions, so it has to be resumed after their approval."""


def start(
    client: Client,
    request: str,
    solo: bool = False,
    agent: str = "",
    parallel: int | None = None,
    budget: float | None = None,
    no_merge: bool = False,
) -> Following:
    return client.run(request, solo=solo, agent=agent, parallel=parallel, budget=budget, no_merge=no_merge)


def say(client: Client, text: str, run: str, to: str = "") -> Following:
    return client.say(text, run=run, to=to)


def resume(client: Client, run: str) -> Following:
    return client.resume(run)


def stop(client: Client, run: str, agent: str = "") -> None:
    client.stop(run, agent=agent)


def decide(client: Client, id: str, approved: bool, always: bool = False) -> Following | None:
    if not approved:
        return client.deny(id)
    action = next((action for action in client.approvals() if action.id == id), None)
    client.approve(id, always=always)
    return client.resume(action.run, retry=False) if action and action.type in HOLD_THE_RUN else None


def merge(client: Client, run: str) -> Following:
    return client.merge(run)


def revert(client: Client, agent: str) -> Following:
    return client.revert(agent)


def undo(client: Client, commits: list[str]) -> str:
    return client.undo(commits)


def hire(client: Client, name: str, role: str, personality: str = "", colour: str = "", backend: str = "") -> object:
    return client.hire(name, role, personality=personality, colour=colour, backend=backend or None)


def fire(client: Client, name: str) -> object:
    return client.fire(name)


def set_auto_merge(client: Client, name: str, on: bool) -> object:
    return client.set_agent(name, auto_merge=on)


def set_area(client: Client, key: str, max_parallel: int, budget_usd: float | None) -> None:
    client.project.set_area(key, max_parallel=max_parallel, budget_usd=budget_usd)


def rate(client: Client, run: str, rating: int, note: str = "") -> None:
    client.rate(rating, run=run, note=note)


def clear_memory(client: Client) -> None:
    client.project.clear_memory()


CALLS = (
    start,
    say,
    resume,
    stop,
    decide,
    merge,
    revert,
    undo,
    hire,
    fire,
    set_auto_merge,
    set_area,
    rate,
    clear_memory,
)
