"""The `callboard` command. Light, so that a hub can start before anything slow is imported."""

import atexit
import gc
import io
import sys

from .commands.connect import head_start
from .errors import BadInput


def main() -> None:
    if sys.platform == "win32":
        print("Callboard needs Linux or macOS. On Windows, run it in WSL 2: https://aka.ms/wsl", file=sys.stderr)
        sys.exit(BadInput.code)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    atexit.register(gc.freeze)  # or Python would search all that was imported for garbage as it exits
    head_start(sys.argv[1:])
    from .commands.application import application

    application(sys.argv[1:2])(prog_name="callboard")


if __name__ == "__main__":
    main()
