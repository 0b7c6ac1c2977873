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
    kind, rule = Supervisor, supervisor_rule.rule


class RouterActor(Deciding[router.Router]):
    kind, rule = router.Router, router.rule


class RunActor(Deciding[Run]):
    kind, rule = Run, run_rule.rule


class LeadActor(Deciding[lead.Lead]):
    kind, rule = lead.Lead, lead.rule


class GateActor(Deciding[gate.Gate]):
    kind, rule = gate.Gate, gate.rule


class QueueActor(Deciding[queue.Queue]):
    kind, rule = queue.Queue, queue.rule


class ApprovalsActor(Deciding[approvals.Approvals]):
    kind, rule = approvals.Approvals, approvals.rule


class BacklogActor(Deciding[Backlog]):
    kind = Backlog
    rule = backlog_rule.rule
