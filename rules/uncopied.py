"""Tells whether the check fails on a run's base for want of an ignored file that the user's checkout has."""

import json
import re
from collections.abc import Mapping

from ..bus.checks import CheckResult
from ..config import SETTINGS_FILE


def pointer_to_copy(uncopied: Mapping[str, tuple[str, ...]], base: CheckResult) -> str | None:
    """What to tell the user, if a failure on the base names one of these files or a variable that it sets."""
    if base.is_clean:
        return None
    said = f"{base.command}\n{base.output}"
    wanted = [path for path, words in uncopied.items() if any(_names(said, word) for word in words)]
    if not wanted:
        return None
    what = "set-up" if base.cause == "setup" else "check"
    return (
        f"The {what} fails before any work is done, and seems to need {', '.join(wanted)} from your checkout. "
        f"Git ignores that, so no worktree has it. Add copy = {json.dumps(wanted, ensure_ascii=False)} "
        f"to {SETTINGS_FILE}, and agents and checks will have it."
    )


def _names(text: str, word: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(word)}(?![\w-]|\.\w)", text) is not None
