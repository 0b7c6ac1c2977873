"""Lets the user edit a plan's assignments in their own editor."""

import json
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..bus.work import Assignment
from ..config import MAX_PLAN_BYTES, read_text
from ..errors import CallboardError
from .foreground import not_interrupted

_HEADER = """\
// Change, add or remove tasks. When you save and exit, the plan starts as you have left it.
// To go back without starting it, exit without a change, or leave the file empty.
"""


def plan_file(tasks: Sequence[Assignment]) -> str:
    listed = [task.model_dump(exclude_defaults=True) for task in tasks]
    return f"{_HEADER}{json.dumps(listed, indent=2, ensure_ascii=False)}\n"


def edit(text: str, env: Mapping[str, str]) -> str | None:
    """The text as the user has saved it, or None if they have emptied it."""
    editor = env.get("VISUAL") or env.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="callboard-") as folder:
        file = Path(folder, "plan.jsonc")
        file.write_text(text, encoding="utf-8")
        with not_interrupted():
            # As with git, the setting is a shell command, such as `code --wait`.
            code = subprocess.call(f"{editor} {shlex.quote(str(file))}", shell=True, env=env)
        if code:
            raise CallboardError(f"The editor `{editor}` exited with {code}, so the plan is as it was. Check $EDITOR.")
        edited = read_text(file, MAX_PLAN_BYTES)
    return edited if edited.removeprefix(_HEADER).strip() else None
