"""A bundle for a bug report: what Callboard did, without what the user or the agents said."""

import json
import platform
import re
import zipfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from ..backends.doctor import Finding
from ..bus.events import Event
from ..errors import BadInput, CallboardError
from ..places import Places, find_root, state_home
from ..text import printable, redact, secret_values
from ..workspace.findings import tokens_in
from .api import Client

LOG_LINES = 2000
RUNS = 3
EVENTS = 1000
_NAMES = (
    *("type", "run", "agent", "task", "turn", "area", "role", "gate", "actor"),
    *("state", "status", "step", "phase", "outcome", "scope", "origin", "action", "limit", "activity"),
)
"""The fields of events that hold a name. Any other text may be the user's or an agent's."""


def write_bundle(file: Path, findings: Sequence[Finding], env: Mapping[str, str], folder: Path) -> None:
    parts = {"versions.txt": _versions(), "doctor.txt": "".join(map(_finding, findings))}
    private = {each.detail: "IDENTITY" for each in findings if each.name == "identity" and each.ok}
    try:
        root = find_root(folder, env)
        private[str(root)] = "REPOSITORY"
        parts["hub.log"] = _last_lines(Places(state_home(env), root).hub_log)
        parts["runs.jsonl"] = "".join(f"{json.dumps(row)}\n" for row in _runs(root, env))
    except CallboardError as error:  # which may be the very thing to report
        parts["doctor.txt"] += f"The runs could not be read: {error}\n"
    if Path.home().name:
        private[str(Path.home())] = "~"
    try:
        with zipfile.ZipFile(file, "x", zipfile.ZIP_DEFLATED) as bundle:
            for name, text in parts.items():
                bundle.writestr(name, _redacted(text, private, env))
    except OSError as error:
        raise BadInput(f"Cannot write {file}: {error.strerror}. Give the name of a new file.") from None


def _versions() -> str:
    needs = (re.split(r"[^\w.-]", line)[0] for line in metadata.requires("callboard") or () if ";" not in line)
    packages = "".join(f"{name} {metadata.version(name)}\n" for name in ("callboard", *needs))
    return f"{platform.platform()}\nPython {platform.python_version()}\n{packages}"


def _finding(finding: Finding) -> str:
    return f"{'ok' if finding.ok else 'PROBLEM'} {finding.name}: {finding.detail} {finding.remedy}".strip() + "\n"


def _last_lines(log: Path) -> str:
    try:
        with log.open(errors="replace") as lines:
            return "".join(deque(lines, LOG_LINES))
    except OSError as error:
        return f"It could not be read: {error.strerror}.\n"


def _runs(root: Path, env: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    with Client(root, env=env) as client:
        for line in reversed(client.history(RUNS)):
            yield from map(_outline, client.recent(line.run, EVENTS))


def _outline(event: Event) -> dict[str, Any]:
    fields = event.model_dump(mode="json")
    kept = {name: value for name, value in fields.items() if name in _NAMES or isinstance(value, int | float)}
    if cause := fields.get("cause"):
        kept["cause"] = cause if isinstance(cause, str) else cause["kind"]
    return kept


def _redacted(text: str, private: Mapping[str, str], env: Mapping[str, str]) -> str:
    text = printable(text)
    # Read as one variable, the text gives up the passwords in its own addresses.
    text = redact(text, (*secret_values(env), *secret_values({"text": text}), *tokens_in(text)))
    for words, stand_in in private.items():
        text = text.replace(words, stand_in)
    return text
