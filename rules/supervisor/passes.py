"""The passes that the hub remembers, so that a tree is not sent to a node to be checked again."""

from ...bus.checks import CheckResult
from ...bus.jobs import Check
from ...bus.work import RunConfig
from .state import Supervisor

MOST_PASSES = 256


def known_pass(supervisor: Supervisor, job: Check) -> CheckResult | None:
    config = supervisor.config.get(job.run)
    return config and supervisor.passes.get(_pass_key(config, job.tree, config.settings.check))


def remember_pass(supervisor: Supervisor, job: Check, check: CheckResult, asked: str | None) -> None:
    """A failure is never remembered. `asked` is the check in the lease, which is None when it was detected."""
    if check.passed and job.tree:
        for command in {asked, check.command}:
            supervisor.passes[_pass_key(supervisor.config[job.run], job.tree, command)] = check.but(
                output="", seconds=0.0
            )
        while len(supervisor.passes) > MOST_PASSES:
            del supervisor.passes[next(iter(supervisor.passes))]


def _pass_key(config: RunConfig, tree: str, check: str | None) -> str:
    return repr((tree, check, config.settings.setup))
