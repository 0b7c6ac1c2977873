"""The errors that users see."""


class CallboardError(Exception):
    """Names a cause and a next step. Commands print it without a traceback and exit with `code`."""

    code = 1


class BadInput(CallboardError):
    """A wrong call, bad settings, a bad plan or a missing program. No agent was started."""

    code = 2


class PullRequestClosed(CallboardError):
    """There is nothing to revise, and there will not be."""
