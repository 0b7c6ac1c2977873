"""How many worktrees a run has made before its jobs ask for them."""

from collections import Counter

from ...bus.jobs import Stock
from ...bus.work import Delegation
from ..state import SUPERVISOR
from .state import Run
from .task import OVER
from .widening import width


def stock_for_the_plan(run: Run, proposal: Delegation | None) -> None:
    """Only those of the first turns. The rest can be made during these, once it is known how many there are."""
    _stock(run, 1 + min(width(run), len(proposal.tasks) if proposal else width(run)))


def stock_for_the_tasks(run: Run) -> None:
    """Tasks of one rank may be at work together. An author keeps its worktree while the next wave begins."""
    at_once = width(run)
    tasks = [task for task in run.tasks.values() if task.state not in OVER]
    waves = Counter((task.role, task.rank) for task in tasks if task.role not in run.config.hires)
    authors = Counter[str]()
    for (role, rank), count in waves.items():
        authors[role] = max(authors[role], count + waves[role, rank + 1])
    widest = max(Counter(task.rank for task in tasks).values(), default=0)
    reviewers = min(at_once, widest) if run.settings.gates else 0
    leads = run.mode != "solo" or run.plan.template == "leader-pick"
    _stock(run, leads + min(2 * at_once, authors.total()) + reviewers)


def _stock(run: Run, for_agents: int) -> None:
    for_checks = not run.settings.checks_nothing
    run.send(SUPERVISOR, Stock(run=run.id, commit=run.branch.tip, count=for_agents + for_checks))
