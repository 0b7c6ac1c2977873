"""The errors that users see."""

NO_GIT = "git is not installed, or not on PATH. Install git 2.38 or newer from https://git-scm.com."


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


def from_a_newer_release(file: object) -> str:
    return f"{file} was written by a newer Callboard. Upgrade Callboard."


def lacks_extra(what: str, extra: str) -> BadInput:
    install = f"In Callboard's clone, run `pipx install --force '.[{extra}]'`, or `pip install '.[{extra}]'`."
    return BadInput(f"{what} needs an extra that is not installed, callboard[{extra}]. {install}")
