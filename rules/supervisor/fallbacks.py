"""Which backend takes a turn, when its own is at a limit and names a `fallback`."""

from collections.abc import Collection

from ...bus.jobs import Turn
from ...bus.work import RunConfig
from ...config import BUILT_IN_BACKENDS, Settings
from ..routing.roster import backend_name
from .state import Node, Supervisor


def own_backend(config: RunConfig, turn: Turn, node: Node) -> str | None:
    """None when the settings name none, and the node has no built-in program."""
    backends = config.settings.backends
    at_hand = (
        name for name in BUILT_IN_BACKENDS if name in node.backends or (name in backends and backends[name].program)
    )
    return backend_name(config, turn.agent, turn.role) or next(at_hand, None)


def backend_for(supervisor: Supervisor, turn: Turn, node: Node) -> str | None:
    config = supervisor.config[turn.run]
    exhausted = supervisor.accounts[turn.run].exhausted
    own = own_backend(config, turn, node)
    if own in exhausted:
        return successor(config.settings, own, exhausted) or own
    return own


def successor(settings: Settings, backend: str | None, exhausted: Collection[str]) -> str | None:
    """The first backend in the chain of fallbacks that is not at its limit too."""
    seen = {backend}
    while backend in settings.backends:
        backend = settings.backends[backend].fallback
        if backend in seen:
            return None
        if backend not in exhausted:
            return backend
        seen.add(backend)
    return None


def on_backend(config: RunConfig, turn: Turn, backend: str) -> RunConfig:
    """The configuration that gives this turn to `backend`, without the model that was chosen for another."""
    settings = config.settings
    own = settings.agent(turn.agent, turn.role).model_copy(update={"backend": backend, "model": ""})
    agents = {**settings.agents, turn.role: own, turn.agent: own}
    hires = {name: hire.but(backend=None, model="") for name, hire in config.hires.items()}
    return config.but(settings=settings.model_copy(update={"agents": agents}), hires=hires)
