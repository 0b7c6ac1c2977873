"""Events of agents and their worktrees."""

from typing import Literal

from ..work import Step
from .base import Event


class AgentCreated(Event):
    """An agent has joined a run, or was hired."""

    type: str = "agent:created"
    role: str


class AgentFired(Event):
    """A named agent was fired, or a module has left the map."""

    type: str = "agent:fired"


class AgentStatus(Event):
    """A turn has started (working) or ended (done, error, or idle when it was put off)."""

    type: str = "agent:status"
    status: Literal["idle", "working", "done", "error"]
    step: Step
    turn: str
    area: str = ""
    node: str = ""


class AgentActivity(Event):
    """A worker's turn on its task, or a tool call, has started or completed."""

    type: str = "agent:activity"
    intent: str
    state: Literal["started", "completed"]


class LogAppend(Event):
    """Some of an agent's output. Under a flood this is a sample; `callboard logs` has all of it."""

    type: str = "log:append"
    text: str


class WorktreeCreated(Event):
    """An agent has been given a worktree."""

    type: str = "worktree:created"
    path: str


class WorktreeReady(Event):
    """That worktree is set up."""

    type: str = "worktree:ready"
    path: str


class WorktreeMerged(Event):
    """A task's commit is on the run branch."""

    type: str = "worktree:merged"
    commit: str


class AutoMergeUpdated(Event):
    """A named agent's auto-merge was switched."""

    type: str = "auto-merge:updated"
    auto_merge: bool
