"""Chooses how a run's result can be seen, and serves it on loopback."""

import os
import re
import shlex
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self
from urllib.parse import quote, unquote

from ..bus.work import Report
from ..errors import CallboardError
from ..processes import Cancel, Child, Start, unconfined
from ..text import Excerpt, printable
from .git import child_env

FIRST_PORT = 9100
START_SECONDS = 120

_RUNNERS = {
    **dict.fromkeys((".js", ".mjs", ".cjs"), "node"),
    ".py": "python3",
    ".ts": "npx tsx",
    ".rb": "ruby",
    ".php": "php",
    ".go": "go run",
    ".sh": "sh",
    ".pl": "perl",
}
_BUILD_OUTPUTS = tuple(f"{folder}/index.html" for folder in ("dist", "build", "out", "_site", "site", "public"))


@dataclass(frozen=True)
class Preview:
    kind: Literal["server", "command", "static", "address"]
    command: str = ""
    port: int | None = None
    entry: str = ""
    """A file's path from the project's root."""
    url: str = ""
    why: str = ""


class Serving:
    """A preview that answers at `url` until it is closed."""

    def __init__(
        self, url: str, close: Callable[[], None] = lambda: None, death: Callable[[], str | None] = lambda: None
    ) -> None:
        self.url = url
        self.close = close
        self.death = death
        """Says how the server has ended, if it has done so by itself."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def choose(reports: Sequence[Report], changed: Sequence[str], folder: Path) -> Preview | None:
    """The first way that applies. Within each way, an earlier report beats a later one."""
    return next(_candidates(reports, changed, folder.resolve()), None)


def _candidates(reports: Sequence[Report], changed: Sequence[str], folder: Path) -> Iterator[Preview]:
    def pages(paths: Iterable[str], why: str) -> Iterator[Preview]:
        for path in paths:
            if (entry := _inside(path, folder, changed)).lower().endswith((".html", ".htm")):
                yield Preview("static", entry=entry, why=why)

    commands = [(command, report.preview_port) for report in reports if (command := _command(report, folder, changed))]
    for command, port in commands:
        if port and 0 < port < 65536:
            yield Preview("server", command, port, url=f"http://localhost:{port}/", why="a command with a port")
    for command, _ in commands:
        yield Preview("command", command, why="a command without a port")
    yield from pages((report.entry_file for report in reports), "the entry file")
    for report in reports:
        if re.fullmatch(r"https?://[^\s/]+\S*", address := printable(report.preview).strip(), re.I):
            yield Preview("address", url=address, why="the reported address")
    yield from pages((path for report in reports for path in (report.preview, *report.html_paths)), "named in a reply")
    yield from pages(sorted(changed, key=lambda p: (Path(p).stem != "index", p.count("/"))), "among the changed files")
    yield from pages((path for path in _BUILD_OUTPUTS if (folder / path).is_file()), "the build's output")


def _command(report: Report, folder: Path, changed: Sequence[str]) -> str:
    if command := printable(report.preview_cmd).strip():
        return command
    entry = _inside(report.entry_file, folder, changed)
    runner = _RUNNERS.get(Path(entry).suffix.lower())
    return f"{runner} {shlex.quote(f'./{entry}' if entry.startswith('-') else entry)}" if runner else ""


def _inside(reported: str, folder: Path, changed: Sequence[str]) -> str:
    """The project's file that a reported path means, or nothing. An agent names files by its own worktree."""
    path = reported.strip()
    path = unquote(path[7:]) if path.startswith("file://") else path
    path = re.sub(r"^/.*/callboard-[0-9a-f]{8}/", "", path)
    for name in (path, *(name for name in changed if path and name.endswith(f"/{path}"))):
        with suppress(OSError, ValueError, RuntimeError):
            file = (folder / name).resolve()
            if file.is_file() and not any(part.startswith(".") for part in file.relative_to(folder).parts):
                return file.relative_to(folder).as_posix()
    return ""


def serve(
    preview: Preview,
    folder: Path,
    env: Mapping[str, str],
    records: Path,
    start: Start = unconfined,
    cancel: Cancel | None = None,
) -> Serving:
    """Returns once the preview answers."""
    if preview.kind == "static":
        from . import static_files

        # A built site refers to its files from its own folder. Any other page may reach up with `../`.
        entry = Path(preview.entry)
        top = entry.parent if entry.stem == "index" and not _reaches_up(folder / entry) else Path()
        port, close = static_files.start(folder / top, FIRST_PORT)
        return Serving(f"http://127.0.0.1:{port}/{quote(os.fsencode(entry.relative_to(top)))}", close)
    if preview.kind == "server" and preview.port:
        return _run_server(preview.command, preview.port, folder, env, records, start, cancel or Cancel())
    if preview.kind == "address":
        return Serving(preview.url)
    raise CallboardError(f"This preview has no page to serve. Run it yourself in {folder}: {preview.command}")


def _reaches_up(page: Path) -> bool:
    try:
        return bool(re.search(rb"""["'(=]\.\./""", page.read_bytes()))
    except OSError as error:
        raise CallboardError(f"Cannot read {page}: {error.strerror}. Build the project, then try again.") from None


def _run_server(
    command: str, port: int, folder: Path, env: Mapping[str, str], records: Path, start: Start, cancel: Cancel
) -> Serving:
    if _answers(port):
        raise CallboardError(
            f"Another program or preview uses port {port}, which the preview needs. End it, then try again."
        )
    # A worktree's own environment names its own virtual environment, which must stay.
    own = Path(env.get("VIRTUAL_ENV", "/")).is_relative_to(folder)
    settings = {**(env if own else child_env(env)), "PORT": str(port), "HOST": "127.0.0.1", "BROWSER": "none"}
    child = Child(["/bin/sh", "-c", command], cwd=folder, env=settings, records=records, merge_stderr=True, start=start)
    output = Excerpt(2000)

    def drain() -> None:
        for _, text in child.read():
            output.add(text)

    def death() -> str | None:
        if (code := child.wait(0)) is None:
            return None
        reader.join()
        return f"`{command}` ended with exit {code}.\n{printable(str(output))}".strip()

    reader = threading.Thread(target=drain, name="preview-output", daemon=True)
    reader.start()
    problem = f"did not answer on port {port} in {START_SECONDS} seconds"
    for _ in range(START_SECONDS * 20):
        if cancel.is_set():
            problem = "was cancelled"
            break
        if _answers(port):
            return Serving(f"http://localhost:{port}/", child.end, death)
        if (code := child.wait(0.05)) is not None:
            problem = f"ended with exit {code} before it answered on port {port}"
            break
    child.stop()
    reader.join()
    raise CallboardError(f"`{command}` {problem}.\n{printable(str(output))}".strip())


def _answers(port: int) -> bool:
    try:
        with socket.create_connection(("localhost", port), timeout=1):
            return True
    except OSError:
        return False
