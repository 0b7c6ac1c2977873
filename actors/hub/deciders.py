"""The actors that only decide. Each is its state and its rule."""

from ...rules import approvals, gate, lead, queue
from ...rules.backlog import rule as backlog_rule
from ...rules.backlog.state import Backlog
from ...rules.routing import router
from ...rules.run import rule as run_rule
from ...rules.run.state import Run
from ...rules.supervisor import rule as supervisor_rule
from ...rules.supervisor.state import Supervisor
from .base import Deciding


class SupervisorActor(Deciding[Supervisor]):
    kind = Supervisor
    rule = supervisor_rule.rule


class RouterActor(Deciding[router.Router]):
    kind = router.Router
    rule = router.rule


class RunActor(Deciding[Run]):
    kind = Run
    rule = run_rule.rule


class LeadActor(Deciding[lead.Lead]):
    kind = lead.Lead
    rule = lead.rule


class GateActor(Deciding[gate.Gate]):
    kind = gate.Gate
    rule = gate.rule


class QueueActor(Deciding[queue.Queue]):
    kind = queue.Queue
    rule = queue.rule


class ApprovalsActor(Deciding[approvals.Approvals]):
    kind = approvals.Approvals
    rule = approvals.rule


class BacklogActor(Deciding[Backlog]):
    kind = Backlog
    rule = backlog_rule.rule
