"""Makes a git call while the caller makes another."""

from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

Value = TypeVar("Value")


@contextmanager
def meanwhile(work: Callable[[], Value]) -> Generator[Future[Value]]:
    """`work` has the caller's time limits, and is over on leaving."""
    with ThreadPoolExecutor(1, "git") as thread:
        yield thread.submit(copy_context().run, work)
