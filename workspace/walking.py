"""Walks folders without following a link. It loads next to nothing, since `disk.survey` runs it as a program."""

import os
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator


def walk(
    root: os.PathLike[str] | str, paths: Iterable[str], enters: Callable[[str], bool] = lambda _: True
) -> Iterator[tuple[str, os.stat_result]]:
    """Each of these paths that exists, and all that lies in the folders that `enters` accepts."""
    top = os.path.realpath(root)
    paths = list(paths)
    holders = {path.rpartition("/")[0] for path in paths}
    real = {folder for folder in holders if not folder or os.path.realpath(f"{top}/{folder}") == f"{top}/{folder}"}
    waiting = [path for path in paths if path.rpartition("/")[0] in real]
    while waiting:
        path = waiting.pop()
        try:
            facts = os.lstat(f"{top}/{path}")
        except OSError:
            continue
        yield path, facts
        if stat.S_ISDIR(facts.st_mode) and enters(path):
            try:
                waiting.extend([f"{path}/{name}" for name in os.listdir(f"{top}/{path}")])
            except OSError:
                continue


def _stamp(facts: os.stat_result) -> str:
    """A folder's own size and time change with each cache that comes or goes in it, so they are left out."""
    if stat.S_ISDIR(facts.st_mode):
        return f"{stat.S_IFDIR}"
    return f"{facts.st_mode} {facts.st_size} {facts.st_ctime_ns}"


def mode_in(stamp: str) -> int:
    return int(stamp.partition(" ")[0])


def stamps(root: str, paths: set[str], closed: Collection[str]) -> Iterator[tuple[str, str]]:
    found = walk(root, paths, lambda path: path in paths or path.rpartition("/")[2] not in closed)
    return ((path, _stamp(facts)) for path, facts in found)


def main() -> None:
    root, *closed = sys.argv[1:]
    paths = set(os.fsdecode(sys.stdin.buffer.read()).split("\0")[:-1])
    sys.stdout.buffer.write(os.fsencode("".join(f"{path}\0{stamp}\0" for path, stamp in stamps(root, paths, closed))))
