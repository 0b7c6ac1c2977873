"""A run's budgets, how they are raised, and the limits that it gives the supervisor to enforce."""

from functools import partial

from ...bus import events
from ...bus.causes import Cause
from ...bus.messages import BudgetSpent, Open
from ...bus.work import Action, Budget, BudgetSetting, Spend
from ...errors import BadInput
from ..gate import REVIEW
from ..state import SUPERVISOR
from .state import Run
from .widening import cap, slots, width


def budgets(run: Run) -> tuple[Budget, ...]:
    given: list[tuple[str, BudgetSetting, float | None]] = [
        ("", "budget_usd", run.config.flags.budget or run.limits.budget_usd),
        ("", "budget_tokens", run.limits.budget_tokens),
    ]
    for key, area in run.settings.areas.items():
        given.append((key, "budget_usd", area.budget_usd))
        given.append((key, "budget_tokens", area.budget_tokens))
    return tuple(_raised(run, Budget(area=area, setting=name, amount=amount)) for area, name, amount in given if amount)


def _raises(run: Run, area: str, setting: BudgetSetting) -> list[Action]:
    """--budget acts through the flags instead, which a resume may lower."""
    proposed = run.actions_of("raise_budget")
    return [each for each in proposed if (each.area, each.setting) == (area, setting) and not each.flag]


def _raised(run: Run, budget: Budget) -> Budget:
    approved = [each.amount for each in _raises(run, budget.area, budget.setting) if each.state == "approved"]
    return budget.but(amount=max([budget.amount, *approved]))


def open_account(run: Run, resumed: bool = False) -> None:
    """Gives the supervisor the run's limits as they now stand."""
    areas = {scope.removeprefix("area:"): spend for scope, spend in run.spend.items() if scope.startswith("area:")}
    opened = Open(
        run=run.id,
        config=run.config,
        budgets=budgets(run),
        width=max([width(run), *(cap(run, gate) for gate in run.settings.gates if gate != REVIEW)]),
        caps={area: slots(run, area) for area in run.settings.all_areas()},
        group=run.group,
        spent={"": run.spent(), **areas},
        starts="everything" if run.permits.turns else "chat" if run.chats else "checks",
        resumed=resumed,
    )
    run.send(SUPERVISOR, opened)


def set_by_flag(run: Run, amount: float) -> None:
    run.withdraw(*(each.id for each in _raises(run, "", "budget_usd")))
    action = run.new_action("raise_budget", f"Set this run's budget to ${amount:g}", area="")
    run.propose(action.but(setting="budget_usd", amount=amount, flag="--budget"))


def expire_raises(run: Run, before: tuple[Budget, ...]) -> None:
    """A budget that a flag or the settings have changed is no longer the one that was to be raised."""
    for budget in set(before) - set(budgets(run)):
        run.withdraw(*(each.id for each in _raises(run, budget.area, budget.setting) if each.state == "pending"))


def _amount(setting: str, amount: float) -> str:
    return f"${amount:,.2f}" if setting == "budget_usd" else f"{amount:,.0f} tokens"


def require_room(budget: Budget, spend: Spend) -> None:
    """Refuses a new budget under which no turn could start."""
    if (used := budget.used(spend)) >= budget.amount:
        show = partial(_amount, budget.setting)
        reason = f"{_whose(budget)} has spent {show(used)}, so a budget of {show(budget.amount)} leaves nothing."
        raise BadInput(reason, f"A budget is the total, with what is spent. Give more than {show(used)}.")


def require_room_by_flag(run: Run, amount: float) -> None:
    """The flag that the run has already takes no approved raise away."""
    now = budgets(run)[0]
    require_room(now if amount == run.config.flags.budget else now.but(amount=amount), run.spent())


def _whose(budget: Budget) -> str:
    return f"The area {budget.area}" if budget.area else "The run"


def is_to_be_raised(run: Run, budget: Budget) -> bool:
    return any(each.state == "pending" for each in _raises(run, budget.area, budget.setting))


def named(budget: Budget) -> str:
    whose = "the backlog" if budget.group else budget.area or "the run"
    return f"{whose}'s budget of {_amount(budget.setting, budget.amount)}"


def raise_summary(area: str, setting: str, amount: float) -> str:
    what = f"the budget of {area}" if area else "the budget"
    return f"Raise {what} to {_amount(setting, amount)}"


def spent(run: Run, message: BudgetSpent) -> None:
    budget = message.budget
    show = partial(_amount, budget.setting)
    if budget.group:
        detail = f"The backlog has spent {show(message.spent)} of its {show(budget.amount)}."
        run.emit(events.LimitReached(limit=budget.setting, detail=detail))
        run.stand_still(Cause(kind="budget_spent", detail=detail, budget=budget), drain=True)
        return
    if budget not in budgets(run):
        return  # it has been raised meanwhile
    detail = f"{_whose(budget)} has spent {show(message.spent)} of its {show(budget.amount)} ({budget.setting})."
    earlier = _raises(run, budget.area, budget.setting)
    if not earlier or (earlier[-1].state != "pending" and not message.stalled):
        run.emit(events.LimitReached(limit=budget.setting, detail=detail))
        amount = round(message.spent + budget.amount, 2)
        action = run.new_action("raise_budget", raise_summary(budget.area, budget.setting, amount), budget.area)
        run.propose(action.but(setting=budget.setting, amount=amount, evidence=detail))
    if message.stalled or not budget.area:
        run.stand_still(Cause(kind="budget_spent", detail=detail, budget=budget), drain=True)
