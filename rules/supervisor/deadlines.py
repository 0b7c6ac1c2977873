"""Every lease ends. Its time is counted in ticks, which stand still while the machine sleeps."""

from ...bus.jobs import Result
from . import policy
from .leasing import cancel
from .results import settle
from .state import Supervisor


def count_down(supervisor: Supervisor) -> None:
    for record in list(supervisor.leases.values()):
        job = supervisor.jobs[record.job]
        age = supervisor.ages.get(record.id, 0) + 1
        supervisor.ages[record.id] = age
        if record.cancelled and age > policy.CANCEL_TICKS:
            text = f"The node {record.node} has not ended its job {policy.CANCEL_TICKS} seconds after it was told to."
            settle(supervisor, record, Result(fault="setup", text=text))
        elif not record.cancelled and age > policy.lease_ticks(job, supervisor.config[job.run].settings):
            cancel(supervisor, record.but(overdue=True))
