"""The way to a forge through its own command line, which holds the user's login."""

import re
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..errors import BadInput
from ..places import find_program
from ..processes import Child
from ..text import Excerpt, clip, printable
from ..workspace.git import child_env
from .api import CALL_SECONDS, MAX_JSON_CHARACTERS, Response
from .protocol import ForgeError, Unavailable

HEADER_CHARACTERS = 20_000

_QUIET = {
    "GIT_TERMINAL_PROMPT": "0",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GLAB_CHECK_UPDATE": "false",
    "NO_COLOR": "1",
}
_CHANGES_OUTPUT = ("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "GLAB_DEBUG_HTTP", "DEBUG")
_OUT_OF_REACH = re.compile(
    r"error connecting|dial tcp|connection (refused|reset)|timeout|\bEOF\b|HTTP 5\d\d|\b50[234]\b|rate limit", re.I
)


class Output(NamedTuple):
    code: int
    out: str
    err: str


class CommandLine:
    """`gh` or `glab`. It runs in `folder`, and dies with this process."""

    def __init__(self, program: str, host: str, env: Mapping[str, str], folder: Path, records: Path) -> None:
        self.name = host
        self.login = f"Log in with `{program} auth login`."
        if not (found := find_program(program, env)):
            raise BadInput(f"This needs {program}, the command line for {host}. Install it.", self.login)
        self._program = found
        self._env = {name: value for name, value in child_env(env).items() if name not in _CHANGES_OUTPUT} | _QUIET
        self._folder = folder
        self._records = records

    def run(self, *args: str, stdin: str = "", limit: int = MAX_JSON_CHARACTERS) -> Output:
        out = Excerpt(limit)
        try:
            child = Child([self._program, *args], cwd=self._folder, env=self._env, records=self._records)
        except OSError as error:
            raise ForgeError(f"Cannot start {self._program}: {error.strerror}.") from None
        timer = threading.Timer(CALL_SECONDS, child.stop)
        timer.daemon = True
        timer.start()
        with child:
            child.send(stdin)
            child.close_input()
            for stream, text in child.read():
                if stream == "out":
                    out.add(text)
        timer.cancel()
        return Output(child.wait() or 0, str(out), child.errors)

    def failure(self, output: Output) -> ForgeError:
        said = clip(printable(output.err or output.out).strip(), 2000) or f"no answer (exit {output.code})"
        kind = Unavailable if output.code < 0 or _OUT_OF_REACH.search(said) else ForgeError
        return kind(f"{Path(self._program).name} failed on {self.name}: {said}")

    def send(self, method: str, path: str, body: str | None, limit: int) -> Response:
        args = ["api", "--include", "--method", method, path]
        if body is not None:
            args += ["--header", "Content-Type: application/json", "--input", "-"]
        room = limit + HEADER_CHARACTERS
        output = self.run(*args, stdin=body or "", limit=room)
        if "--allow-escape-sequences" in output.err:  # only newer versions of gh have the flag, and need it for logs
            output = self.run(*args, "--allow-escape-sequences", stdin=body or "", limit=room)
        # glab prints its warnings on standard output, before the reply.
        if reply := re.search(r"^HTTP/[\d.]+ (\d{3}).*\n((?:.+:.*\n)*)\r?\n?", output.out, re.M):
            pairs = (line.partition(":") for line in reply[2].splitlines())
            headers = {name.lower(): value.strip() for name, _, value in pairs}
            return Response(int(reply[1]), headers, clip(output.out[reply.end() :], limit))
        if output.code == 0:
            return Response(200, {}, output.out)
        # glab prints no headers with an error, only its status.
        if status := re.search(r"\bHTTP (\d{3})\b", output.err):
            return Response(int(status[1]), {}, output.out or output.err)
        raise self.failure(output)
