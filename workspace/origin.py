"""The repository that a worktree's files come from, and the settings under which Callboard's git works on them."""

import os
import re
import shlex
import tempfile
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from ..config.forge import holds_login
from .git import Git, fields

_TRUE = ("true", "yes", "on", "1")
_PARALLEL = ("checkout.workers=0", "checkout.thresholdForParallelism=1000")
"""For fewer files, starting the workers takes longer than they save."""
_LFS_PROCESS = "git-lfs filter-process"
_GUARDED_LFS_PROCESS = (
    "here=$({ cat .lfsconfig || git cat-file blob :.lfsconfig; } 2>/dev/null </dev/null); "
    'if [ -z "$here" ] || [ "$here" = "$(git cat-file --filters HEAD:.lfsconfig 2>/dev/null </dev/null)" ]; '
    f"then exec {_LFS_PROCESS}; else exec git -c lfs.url=file:///dev/null lfs filter-process; fi"
)
"""An address that the user has not committed is not fetched from, since their logins would go to it."""

_reading = threading.Lock()


@dataclass(frozen=True)
class Setting:
    key: str
    value: str
    local: bool
    """Whether it belongs to this one repository, so that a fresh clone would lack it."""
    file: Path | None
    """None if it comes from a variable."""


@dataclass(frozen=True)
class Origin:
    root: Path
    """The user's checkout, or a bare repository."""
    git_dir: Path
    common_dir: Path
    settings: tuple[Setting, ...]

    def value(self, key: str, *, in_a_clone: bool = False) -> str | None:
        found = (each for each in reversed(self.settings) if each.key == key and not (in_a_clone and each.local))
        return next((each.value for each in found), None)

    @cached_property
    def _logins(self) -> tuple[Setting, ...]:
        return tuple(each for each in self.settings if holds_login(each.key, each.value))

    def personal_logins(self) -> tuple[Path, ...]:
        """The files of the user's and the system's settings that hold a token."""
        return tuple(each.file for each in self._logins if each.file and not each.local)

    def local_logins(self) -> tuple[Path, ...]:
        """The files of this repository's settings that hold a token. Its submodules' settings may repeat it."""
        files = [each.file for each in self._logins if each.file and each.local]
        if files:
            for folder, inner, names in os.walk(self.common_dir / "modules"):
                if "config" in names:
                    files.append(Path(folder, "config"))
                    inner[:] = {"modules"}.intersection(inner)
        return tuple(files)

    def as_in_a_clone(self, folder: Path) -> dict[str, str]:
        """The settings that decide modes, letter case and line ends, as a fresh clone in `folder` would have them."""
        here = (self.value("core.autocrlf") or "").lower()
        cloned = (self.value("core.autocrlf", in_a_clone=True) or "").lower()
        # The user's wish to store LF holds, even where a clone would not turn it back.
        converts = "input" if {here, cloned} & {*_TRUE, "input"} else "false"
        return {
            "core.autocrlf": "true" if cloned in _TRUE else converts,
            "core.eol": self.value("core.eol", in_a_clone=True) or "native",
            "core.filemode": str(examine_disk(folder).keeps_modes).lower(),
            "core.symlinks": "true",
            "core.ignorecase": "false",
        }

    def git(self, folder: Path, index: Path, env: Mapping[str, str], disk: Path) -> Git:
        """Git on the files in `folder`, with this repository's objects and settings and an index of its own.

        It reads no setting from `folder`. Its HEAD is the user's, so no command that uses HEAD may run in it.
        """
        settings = [f"{key}={value}" for key, value in self.as_in_a_clone(disk).items()]
        process = _LFS_PROCESS if self.root == self.git_dir else _GUARDED_LFS_PROCESS  # no user commits in a bare one
        lfs = (f"filter.lfs.process={process}", "filter.lfs.required=true")
        git = Git(folder, env, settings=[*settings, *self._filters(), *lfs, *_PARALLEL])
        git.env |= {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(index)}
        git.env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "0"}
        # A relative entry would find programs among the agent's files.
        entries = git.env.get("PATH", os.defpath).split(os.pathsep)
        git.env["PATH"] = os.pathsep.join(filter(os.path.isabs, entries))
        return git

    def _filters(self) -> Iterator[str]:
        """A filter such as `python -m strip` would run an agent's code, were it started in the worktree."""
        for each in self.settings:
            if each.value and (found := re.fullmatch(r"filter\.(?!lfs\.).+\.(clean|smudge|process)", each.key)):
                root = shlex.quote(str(self.root))
                root = root if found[1] == "process" else root.replace("%", "%%")
                yield f"{each.key}=unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd {root} && {each.value}"


def open_origin(root: Path, env: Mapping[str, str]) -> Origin:
    """Asks git again only when a file of settings may have changed."""
    variables = tuple(env.items())
    files = [f"{root}/.git/config", f"{root}/config", f"{env.get('HOME', '')}/.gitconfig"]
    # Jobs that start together share one answer.
    with _reading:
        if os.path.isfile(link := f"{root}/.git"):
            files.append(f"{_read(root, variables, _stamps(link)).common_dir}/config")
        return _read(root, variables, _stamps(*files))


def _stamps(*files: str) -> tuple[tuple[int, int], ...]:
    return tuple((facts.st_ino, facts.st_mtime_ns) for facts in map(os.stat, filter(os.path.isfile, files)))


@lru_cache(maxsize=64)
def _read(root: Path, variables: tuple[tuple[str, str], ...], _stamps: object) -> Origin:
    git = Git(root, dict(variables))
    # Asked without our own overrides, which would be listed too.
    listing = ("config", "--list", "-z", "--show-scope", "--show-origin")
    command = ["git", "-C", str(root), "-c", "safe.bareRepository=all", *listing]
    if (answer := git.execute(command)).code:
        raise git.failure(["config"], answer)
    words = fields(answer.out)
    settings: list[Setting] = []
    for scope, source, entry in zip(words[::3], words[1::3], words[2::3], strict=True):
        key, has_value, value = entry.partition("\n")
        file = root / source.removeprefix("file:") if source.startswith("file:") else None
        settings.append(Setting(key, value if has_value else "true", scope in ("local", "worktree"), file))
    return Origin(root, git.own_dir(), git.common_dir(), tuple(settings))


@dataclass(frozen=True)
class Disk:
    keeps_modes: bool
    ignores_case: bool
    program_mode: int
    """The mode that a new program gets."""


@cache
def examine_disk(folder: Path) -> Disk:
    with tempfile.TemporaryDirectory(dir=folder, prefix="probe") as probe:
        Path(probe, "plain").touch(0o600)
        Path(probe, "program").touch(0o777)
        return Disk(
            keeps_modes=not Path(probe, "plain").stat().st_mode & 0o100,
            ignores_case=Path(probe, "PLAIN").exists(),
            program_mode=Path(probe, "program").stat().st_mode & 0o777,
        )
