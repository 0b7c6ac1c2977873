"""Whether a turn may start, how much it may use, and what it has used."""

from ...bus import events
from ...bus.jobs import Turn
from ...bus.messages import Budget, Charged
from ...bus.work import Spend, Usage
from ..state import run_address
from .state import Account, Supervisor


def used(account: Account, budget: Budget) -> float:
    spend = account.spent.get(budget.area) or Spend()
    return spend.usd if budget.setting == "budget_usd" else spend.unpriced_tokens


def spent_budget(account: Account, area: str) -> Budget | None:
    bounds = (budget for budget in account.budgets if budget.area in ("", area))
    return next((budget for budget in bounds if used(account, budget) >= budget.amount), None)


def share(supervisor: Supervisor, turn: Turn) -> float:
    """A part of the dollars that are neither spent nor reserved, so that turns at once cannot each use them all."""
    account = supervisor.accounts[turn.run]
    shares: list[float] = []
    for budget in account.budgets:
        if budget.setting == "budget_usd" and budget.area in ("", turn.area):
            record = [
                each for each in supervisor.leases.values() if each.run == turn.run and budget.area in ("", each.area)
            ]
            reserved = [each.share for each in record if each.share]
            free = budget.amount - used(account, budget) - sum(reserved)
            shares.append(free / max(account.width - len(reserved), 2))
    return max(min(shares), 0.01)


def charge(supervisor: Supervisor, turn: Turn, usage: Usage) -> None:
    account = supervisor.accounts[turn.run]
    spent = {scope: account.spent.get(scope, Spend()).plus(usage) for scope in ("", turn.area)}
    supervisor.accounts[turn.run] = account.but(spent={**account.spent, **spent})
    supervisor.send(run_address(turn.run), Charged(area=turn.area, agent=turn.agent, task=turn.task, usage=usage))
    about = {"run": turn.run, "agent": turn.agent, "task": turn.task, "area": turn.area, "step": turn.step}
    supervisor.emit(events.UsageReported.model_validate(about | dict(usage)))


def beyond(usage: Usage, booked: Usage) -> Usage:
    """The part of a turn's usage that has not been charged yet."""
    return Usage(
        input_tokens=max(usage.input_tokens - booked.input_tokens, 0),
        output_tokens=max(usage.output_tokens - booked.output_tokens, 0),
        cache_read_tokens=max(usage.cache_read_tokens - booked.cache_read_tokens, 0),
        cost_usd=None if usage.cost_usd is None else max(usage.cost_usd - (booked.cost_usd or 0), 0),
    )
