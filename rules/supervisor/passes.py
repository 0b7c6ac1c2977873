"""The passes that the hub remembers, so that a tree is not sent to a node to be checked again."""

from ...bus.checks import CheckResult
from ...bus.jobs import Check
from ...config import Settings
from .state import Supervisor

MOST_PASSES = 512


def asked_for(settings: Settings) -> str:
    """All that the settings say about how a tree is checked."""
    return repr((settings.check, settings.checks, settings.setup, settings.copy_files))


def known_pass(supervisor: Supervisor, job: Check) -> CheckResult | None:
    """A task always goes to a node, which alone can say what it does to the tests and to the check."""
    config = supervisor.config.get(job.run)
    if config is None or job.scope == "task":
        return None
    # The tools may have changed since another run, so its pass serves only as a base.
    run = None if job.scope == "base" else job.run
    keys = [_key(job.tree, asked_for(config.settings), base, run) for base in (None, job.base)]
    known = next((supervisor.passes[key] for key in keys if key in supervisor.passes), None)
    # The user may have mended what failed on the base.
    return None if known and known.excused and job.scope == "base" else known


def remember_pass(supervisor: Supervisor, job: Check, check: CheckResult, asked: str | None) -> None:
    """`asked` is as it was when the job was leased. A failure is never remembered, nor a pass of only some checks."""
    if not (check.passed and job.tree and asked) or check.partial:
        return
    settings = supervisor.config[job.run].settings
    # The base says which tests are excused, and which checks there are unless the settings do.
    on_any_base = not check.excused and (settings.check is not None or bool(settings.checks))
    result = CheckResult(
        passed=True,
        command=check.command,
        excused=check.excused,
        unlisted=check.unlisted,
        names_tests=check.names_tests,
    )
    for run in (None, job.run):
        supervisor.passes[_key(job.tree, asked, None if on_any_base else job.base, run)] = result
    while len(supervisor.passes) > MOST_PASSES:
        del supervisor.passes[next(iter(supervisor.passes))]


def _key(tree: str, asked: str, base: str | None, run: str | None) -> str:
    return repr((tree, asked, base, run))
