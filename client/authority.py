"""Keeps agents from giving orders that are the user's to give."""

from collections.abc import Mapping

from ..errors import CallboardError
from ..launch import Launcher


def refuse_agents(env: Mapping[str, str], launcher: Launcher | None) -> None:
    """Stops accidents, not attacks."""
    hub = launcher.places.hub_pid() if launcher else None
    if env.get("CALLBOARD_AGENT") or (hub and _descends_from(hub)):
        raise CallboardError("An agent cannot decide this. Ask the user to do it from their own terminal.")


def _descends_from(pid: int) -> bool:
    import psutil

    return any(parent.pid == pid for parent in psutil.Process().parents())
