"""Whether a turn may start, how much it may use, and what it has used."""

from collections.abc import Iterator

from ...bus import events
from ...bus.jobs import Turn
from ...bus.messages import Charged
from ...bus.work import Budget, Spend, Usage
from ..state import run_address
from .state import LeaseRecord, Supervisor

LEAST_SHARE_USD = 0.01


def _bounding(supervisor: Supervisor, turn: Turn) -> Iterator[Budget]:
    """The group's come first, since raising a run's own would not free it from them."""
    account = supervisor.accounts[turn.run]
    if account.group:
        group = supervisor.groups[account.group].limits
        yield Budget(area="", setting="budget_usd", amount=group.budget_usd, group=group.name)
        if group.budget_tokens:
            yield Budget(area="", setting="budget_tokens", amount=group.budget_tokens, group=group.name)
    yield from (budget for budget in account.budgets if budget.area in ("", turn.area))


def used(supervisor: Supervisor, run: str, budget: Budget) -> float:
    if budget.group:
        spend = supervisor.groups[budget.group].spent
    else:
        spend = supervisor.accounts[run].spent.get(budget.area) or Spend()
    return budget.used(spend)


def spent_budget(supervisor: Supervisor, turn: Turn) -> Budget | None:
    if turn.by_hand:
        return None
    return next((each for each in _bounding(supervisor, turn) if used(supervisor, turn.run, each) >= each.amount), None)


def share(supervisor: Supervisor, turn: Turn) -> float:
    """A part of the dollars that are neither spent nor reserved, so that turns at once cannot each use them all."""
    shares: list[float] = []
    for budget in _bounding(supervisor, turn):
        if budget.setting == "budget_usd":
            if budget.group:
                width = supervisor.groups[budget.group].limits.width
            else:
                width = supervisor.accounts[turn.run].width
            leases = supervisor.leases.values()
            reserved = [each.share for each in leases if each.share and _draws_on(supervisor, each, turn.run, budget)]
            free = budget.amount - used(supervisor, turn.run, budget) - sum(reserved)
            shares.append(free / max(width - len(reserved), 2))
    return max(min(shares), LEAST_SHARE_USD)


def _draws_on(supervisor: Supervisor, record: LeaseRecord, run: str, budget: Budget) -> bool:
    if budget.group:
        return supervisor.accounts[record.run].group == budget.group
    return record.run == run and budget.area in ("", record.area)


def charge(supervisor: Supervisor, turn: Turn, usage: Usage) -> None:
    account = supervisor.accounts[turn.run]
    spent = {scope: account.spent.get(scope, Spend()).plus(usage) for scope in ("", turn.area)}
    supervisor.accounts[turn.run] = account.but(spent={**account.spent, **spent})
    if account.group:
        group = supervisor.groups[account.group]
        supervisor.groups[account.group] = group.but(spent=group.spent.plus(usage))
    supervisor.send(run_address(turn.run), Charged(area=turn.area, agent=turn.agent, task=turn.task, usage=usage))
    about = {"run": turn.run, "agent": turn.agent, "task": turn.task, "area": turn.area, "step": turn.step}
    supervisor.emit(events.UsageReported.model_validate(about | dict(usage)))


def is_nothing(usage: Usage) -> bool:
    return not (usage.input_tokens or usage.output_tokens or usage.cache_read_tokens or usage.cost_usd)


def beyond(usage: Usage, booked: Usage) -> Usage:
    """The part of a turn's usage that has not been charged yet."""
    return Usage(
        input_tokens=max(usage.input_tokens - booked.input_tokens, 0),
        output_tokens=max(usage.output_tokens - booked.output_tokens, 0),
        cache_read_tokens=max(usage.cache_read_tokens - booked.cache_read_tokens, 0),
        cost_usd=None if usage.cost_usd is None else max(usage.cost_usd - (booked.cost_usd or 0), 0),
    )
