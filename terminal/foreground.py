"""Leaves Ctrl-C to another program that has the terminal."""

import signal
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def not_interrupted() -> Generator[None]:
    """A handler, unlike an ignored signal, is not passed on to a child."""
    before = signal.signal(signal.SIGINT, lambda _number, _frame: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
