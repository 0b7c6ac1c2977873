"""Turns the ways in which a program fails into answers that name a fault."""

import json
import re
import signal
import time

from ..config import MAX_REPLY_BYTES
from ..text import clip, headline, printable
from .catalogue import how_to_log_in, not_installed, program_of
from .protocol import Answer, Launch

CANCELLED = Answer("The turn was cancelled.", fault="cancelled")
TOO_LARGE = Answer(f"The reply is too large: the limit is {MAX_REPLY_BYTES:,} bytes.", fault="too_large")

LONGEST_OWN_PAUSE = 60
"""A time nearer than this may be just when the program meant to try again."""
LAST_LINES = 3
NOT_FOUND = 127

_STATUS = re.compile(r'(?:status|HTTP|API Error|"code")(?: code)?:? ?([45]\d\d)\b', re.I)
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)")
_DELAY = re.compile(r"(?:try again|retry|resets?) (?:in|after) ((?:\d+(?:\.\d+)? ?[smhd][a-z]* ?)+)", re.I)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|credit|balance|funds)|credit balance|(no|out of|more) credits?\b|billing[_ ](error|hard)"
    r"|spend(ing)? (limit|cap)|monthly [a-z ]{0,30}(limit|cap|quota|threshold|budget)|limit: 0\b(?!\.\d)",
    re.I,
)
"""Waiting does not help, even if the provider names a time."""
_USED_UP = re.compile(
    r"plan and billing|upgrade (to|your)|usage[_ ]limits?|daily [a-z ]{0,20}(limit|quota)|hit your [a-z ]{0,12}limit"
    r"|extra usage",
    re.I,
)
"""Waiting helps only if the provider names a time."""
_FULL = re.compile(
    r"(prompt|input) is too long|context[_ ]length[_ ]exceeded|maximum context length|context ?(window )?overflow"
    r"|(exceeds?|out of room in) (the )?(model's )?context (window|limit)|input token count.{0,30} exceeds"
    r"|request[_ ]too[_ ]large",
    re.I,
)
_FROM_A_PROVIDER = re.compile(
    rf"{_NO_CREDIT.pattern}|{_FULL.pattern}|API ?(Connection)?Error|RateLimitError|rate_limit_error|overloaded"
    r"|(usage|rate)[_ -]limit (reached|exceeded)|hit your [a-z ]{0,12}limit|exceeded your current quota"
    r"|too many requests|resource_exhausted",
    re.I,
)
"""Words with which no test or build ends. A program's other last words are never taken for its provider's."""
_NO_LOGIN = re.compile(
    r"not (logged|signed) in|/login|log ?in again|unauthori[sz]ed|unauthenticated|authenticat(e|ion)|api[_ -]?key", re.I
)
_RATE_LIMIT = re.compile(r"rate[_ -]?limit|too many requests|usage limit|quota|resource[_ ]exhausted", re.I)
_SERVER = re.compile(
    r"overloaded|unavailable|server error|high demand|bad gateway|timed? ?out|connect|fetch failed|ECONN|ENOTFOUND",
    re.I,
)


class Failure(Exception):
    """Carries a fault from where it is noticed to the turn that it ends."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer.text)
        self.answer = answer


def not_started(launch: Launch, error: OSError | ValueError) -> Answer:
    if isinstance(error, FileNotFoundError | PermissionError) and error.filename == program_of(
        launch.name, launch.settings
    ):
        return Answer(not_installed(launch.name, launch.settings), fault="missing")
    return Answer(f"Cannot start {launch.name}: {error}.", fault="error")


def exited(launch: Launch, code: int, last_words: str) -> Answer:
    how = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
    words = clip(printable(last_words).strip(), 2000)
    # The sandbox's guard for sockets starts the program, and can only say in words that there is none.
    if code == NOT_FOUND and words.startswith(f"{program_of(launch.name, launch.settings)}: cannot be started"):
        return Answer(not_installed(launch.name, launch.settings), fault="missing")
    ending = "\n".join(words.splitlines()[-LAST_LINES:])
    if code > 0 and _FROM_A_PROVIDER.search(ending) and (known := classify(launch, ending)).fault != "error":
        return known
    return Answer(f"{launch.name} {how}" + (f": {words}" if words else "."), fault="error")


def classify(
    launch: Launch, message: str, status: int | None = None, retry_at: float | None = None, retried: bool = False
) -> Answer:
    """The fault that a provider's HTTP status stands for or, without one, its words.

    `retried` says that the program thinks the request worth repeating, which marks unknown words as a server's fault.
    """
    name = launch.name
    if status is None and (found := _STATUS.search(message)):
        status = int(found[1])
    whole = message  # a provider's code for the error may stand beside its sentence
    message = clip(printable(_innermost(message)).strip(), 1000).rstrip(".") or "no reason given"
    delay = _delay(message)
    named = delay is not None or (retry_at or 0) > time.time() + LONGEST_OWN_PAUSE
    if retry_at is None and delay is not None:
        retry_at = time.time() + delay
    if status == 402 or _NO_CREDIT.search(whole) or (not named and _USED_UP.search(whole)):
        return Answer(f"{name} is out of credit or quota: {message}. See to that with its provider.", fault="quota")
    if status == 413 or _FULL.search(whole):
        return Answer(f"The conversation with {name} is too long for its model: {message}.", fault="full")
    limited = status == 429 or _USED_UP.search(whole) or (status is None and _RATE_LIMIT.search(message))
    if status in (401, 403) or (status in (None, 400) and not limited and _NO_LOGIN.search(message)):
        return Answer(f"{name} is not logged in: {message}. {how_to_log_in(name, launch.settings)}", fault="login")
    if limited:
        return Answer(f"{name} hit a rate limit: {message}.", fault="rate_limit", retry_at=retry_at)
    if (status or 0) >= 500 or status == 408 or (status is None and (retried or _SERVER.search(message))):
        return Answer(f"The provider of {name} failed or cannot be reached: {message}.", fault="server")
    return Answer(f"{name} failed: {message}.", fault="error")


def _delay(message: str) -> float | None:
    """The seconds in words such as "try again in 1h2m"."""
    units = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
    found = _DELAY.search(message)
    return found and sum(float(count) * units[unit] for count, unit in _SPAN.findall(found[1].lower()))


def _innermost(message: str) -> str:
    """The sentence in a provider's JSON error, where a program passes that on whole."""
    try:
        return str(json.loads(message)["error"]["message"])
    except (ValueError, TypeError, KeyError):
        return message


def lost(launch: Launch, reason: str) -> Answer:
    return Answer(
        f"{launch.name} cannot resume its conversation: {headline(reason, 300).rstrip('.')}.", fault="conversation"
    )


def worth_waiting(failure: Answer, attempt: int, delay: float) -> bool:
    """Whether to let a program try a failed request again by itself. Left alone, some go on for minutes."""
    if failure.fault in ("rate_limit", "quota", "full"):
        return False
    # A first 401 may only mean that the program is about to refresh its token.
    attempts = 2 if failure.fault == "login" else 3
    return attempt < attempts and delay <= (10 if attempt == 1 else 3)
