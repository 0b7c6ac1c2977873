"""Measures Callboard beside its peers, with scripted agents, through the shipped code. It needs Linux."""

import argparse
import compileall
import ctypes
import importlib
import signal
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))

from speed import page, peers, projects  # noqa: E402
from speed.figures import table  # noqa: E402

from support.network import loopback_only  # noqa: E402

SECTIONS = {
    "lone": (),
    "projects": (),
    "runs": (),
    "release": (peers.EARLIER, peers.LATEST),
    "orchestrators": ("Bernstein",),
    "checked": ("Bernstein",),
    "messages": ("Ray", "AutoGen", "LangGraph", "DBOS"),
    "landing": (),
    "scale": (),
    "starts": (),
    "prompts": (),
}
"""Each is a module in speed/, with the peers that it runs."""
PR_SET_CHILD_SUBREAPER = 36


class Plan(NamedTuple):
    quick: bool
    repeats: int
    peers: frozenset[str]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument("--quick", action="store_true", help="one sample each, on smaller inputs")
    parser.add_argument("--no-peers", action="store_true", help="install and run no peer")
    parser.add_argument("--write", action="store_true", help="put the figures into docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}; choose from {', '.join(SECTIONS)}")
    if options.write and (options.quick or options.no_peers):
        parser.error("--write needs a full run, with the peers")
    if sys.platform != "linux":
        parser.error("the benchmarks need Linux")
    sections = options.sections or list(SECTIONS)
    installed = _install([] if options.no_peers else [peer for name in sections for peer in SECTIONS[name]])
    if "projects" in sections:
        projects.fetch()
    # An installed package has its bytecode, and an editable one may not.
    compileall.compile_dir(ROOT, quiet=2, maxlevels=0)
    for package in ROOT.glob("*/__init__.py"):
        compileall.compile_dir(package.parent, quiet=2)
    # Daemons then stay our descendants, so that we can count and end exactly what we started.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with loopback_only() as isolated:
        if installed and not isolated:
            print("No peer is run: they need a network namespace. Put `unshare -r` before this command.")
        plan = Plan(options.quick, 1 if options.quick else 3, installed if isolated else frozenset())
        print(page.machine())
        for name in sections:
            print(f"\n## {name}", flush=True)
            lines = []
            for text, bar in table(importlib.import_module(f"speed.{name}").measure(plan)):
                lines.append((text, bar))
                print(text, flush=True)
            if options.write:
                page.keep(name, lines)
                page.write()


def _install(wanted):
    problems = {peer: peers.install(peer) for peer in wanted}
    for peer, problem in problems.items():
        if problem:
            print(f"{peer} is left out: {problem}.")
    return frozenset(peer for peer, problem in problems.items() if not problem)


if __name__ == "__main__":
    main()
