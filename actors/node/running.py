"""A lease on the node that holds it: what its job needs, and how it reports."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

from ...bus.checks import CheckResult
from ...bus.jobs import Lease, Progress, ProgressKind, Result, Spent, Turn
from ...bus.requests import Request
from ...bus.timing import Stopwatch
from ...bus.work import Usage
from ...errors import CallboardError
from ...processes import Cancel
from ...text import clip, printable, redact, secret_values
from ...workspace.findings import secrets_of
from ...workspace.tooling import Tooling

log = logging.getLogger("callboard.node")

MAX_PROGRESS = 4000
CANCELLED = Result(fault="cancelled", text="The turn was stopped.")


class Uplink(Protocol):
    name: str

    def post(self, request: Request) -> None: ...

    def finish(self, running: "RunningJob", result: Result) -> None: ...

    def warn(self, run: str, subject: str, text: str) -> bool: ...


class RunningJob:
    def __init__(self, lease: Lease, node: Uplink) -> None:
        self.lease = lease
        self.job = lease.job
        self.node = node
        self.cancel = Cancel()
        self.over = threading.Event()
        self.stopwatch = Stopwatch()
        self.baseline: CheckResult | None = None
        """How the check did on the base, if only this node knew that when the turn began."""
        self.env = dict(os.environ) if lease.env is None else lease.env
        settings = lease.config.settings
        secrets = secret_values(self.env)
        no_sandbox = lease.config.flags.no_sandbox
        base = (self.job.brief.run_base if isinstance(self.job, Turn) else self.job.base) or "HEAD"
        tooling = Tooling.of(settings, lease.copies, self.env, secrets, no_sandbox=no_sandbox, base=base)
        self.tooling = replace(tooling, warn=partial(node.warn, self.job.run))
        self.secrets = secrets_of(tooling)

    def safe(self, text: str) -> str:
        """Text as it may go into the journal and the logs."""
        return redact(printable(text), self.secrets)

    def progress(self, kind: ProgressKind, text: str) -> None:
        if self.lease.id:
            self.node.post(Progress(node=self.node.name, lease=self.lease.id, kind=kind, text=clip(text, MAX_PROGRESS)))

    def spent(self, so_far: Usage) -> None:
        self.node.post(Spent(node=self.node.name, lease=self.lease.id, usage=so_far))

    def finish(self, result: Result) -> None:
        if self.lease.id:
            self.node.finish(self, result.but(spans=self.stopwatch.at_the_end()))
        self.over.set()

    def in_background(self, work: Callable[[], None]) -> None:
        """Slow work runs on a thread of its own, so that mailboxes always hear a cancel."""
        threading.Thread(target=self.guarded, args=(work,), name=self.job.agent, daemon=True).start()

    def guarded(self, work: Callable[[], None]) -> None:
        """A failure ends the job with its cause."""
        try:
            work()
        except (CallboardError, OSError) as error:
            self.finish(CANCELLED if self.cancel.is_set() else Result(fault="setup", text=self.safe(str(error))))
        except Exception as error:  # a fault in one job must not take down the other turns on this node
            log.exception("%s failed", self.job.id)
            self.finish(Result(fault="error", text=self.safe(f"Callboard failed: {type(error).__name__}: {error}")))
