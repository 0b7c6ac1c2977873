"""The slots that workers and reviewers hold: within a run's width, an area's cap and a group's width."""

from collections import Counter

from ...bus.jobs import Job, Turn
from .state import Supervisor

Scope = tuple[str, ...]


class Slots:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._taken = Counter[Scope]()
        for record in supervisor.leases.values():
            if not record.setting_up:
                self.take(supervisor.jobs[record.job])

    def free_for(self, job: Job) -> bool:
        return all(self._taken[scope] < most for scope, most in self._bounds(job).items())

    def take(self, job: Job) -> None:
        for scope in self._bounds(job):
            self._taken[scope] += 1

    def _bounds(self, job: Job) -> dict[Scope, int]:
        if not isinstance(job, Turn) or not job.holds_a_slot:
            return {}
        account = self._supervisor.accounts[job.run]
        bounds: dict[Scope, int] = {
            ("run", job.run): account.width,
            ("area", job.run, job.area): account.caps.get(job.area, account.width),
        }
        if account.group:
            bounds["group", account.group] = self._supervisor.groups[account.group].limits.width
        return bounds


def precedence(job: Job) -> tuple[int, bool]:
    """Higher rank first. Within a rank, work that has begun is finished before more is started."""
    return (-job.rank, job.step == "work") if isinstance(job, Turn) else (0, False)
