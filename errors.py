"""The errors that users see."""


class CallboardError(Exception):
    """Names a cause and a next step. Commands print it without a traceback and exit with `code`.

    `reason` holds for every front end. `hint` names commands or flags, so only a terminal shows it.
    """

    code = 1

    def __init__(self, reason: str, hint: str = "") -> None:
        super().__init__(f"{reason} {hint}" if hint else reason)
        self.reason = reason
        self.hint = hint


class BadInput(CallboardError):
    """A wrong call, bad settings, a bad plan or a missing program. No agent was started."""

    code = 2


class PullRequestClosed(CallboardError):
    """There is nothing to revise, and there will not be."""
