"""Subscribers that export events to other systems."""

TYPES = (
    "run:*",
    "task:*",
    "agent:status",
    "check:finished",
    "gate:verdict",
    "usage:reported",
    "approval:*",
    "limit:reached",
    "actor:restarted",
    "node:*",
)
"""What they read. Output and tool calls, which are most of the journal, stay at the hub."""
