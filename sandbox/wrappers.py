"""Two sandboxes for a built-in agent program, which needs its login, and whose commands must not have it.

The outer one holds the program, and opens the program's own folders as well. The program starts whatever it runs for
the agent through the scripts written here, which enter the inner one. Where sandboxes do not nest there is no outer.
"""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..processes import Process, Spawn
from . import caches
from .confinement import Confinement
from .credentials import PROGRAMS_SETTINGS
from .protocol import within
from .servers import Server, names_in
from .variables import secret_names

ENTERED = "CALLBOARD_WRAPPER"
"""Holds the scripts' folder once one of them has run, so that a second does nothing more."""
CLOUD_TOKENS = (".aws/sso/cache", ".aws/cli/cache", ".aws/login/cache", ".config/gcloud", ".azure")
"""A program whose model is in a cloud renews its token in these."""
_QUOTING = "'\"\\ \t\n"
UNQUOTE = shlex.join(["tr", "-d", _QUOTING.replace("\\", "\\\\")])
"""The shell's form of `unquoted`."""

_PASSES = """\
for pass in {passes}/*; do
  [ -e "$pass" ] || break
  case $(printf %s "$*" | {unquote}) in
  *"$(cat "$pass")"*) rm "$pass" 2>/dev/null && {{ {exports}; exec "$@"; }} ;;
  esac
done
"""
# A login shell would replace the worktree's PATH, and bring back the secrets that the user's profile exports.
_SHELL = """\
for word do
  shift
  case $word in -l | --login) ;; -lc) set -- "$@" -c ;; *) set -- "$@" "$word" ;; esac
done
set -- {shell} "$@"
. {command}
"""


class Wrappers:
    def __init__(self, confinement: Confinement, scratch: Path, project: Path | None, env: Mapping[str, str]) -> None:
        """`project` is the copy of the project's set-up. `env` is the worktree's. `write` makes the scripts."""
        self.folder = scratch.resolve() / "sandbox"
        copied = _all_but(project, [project / name for name in PROGRAMS_SETTINGS]) if project else ()
        self.confinement = replace(confinement, read=(*confinement.read, self.folder, *copied))
        self.command = self.folder / "command"
        """Runs its arguments as an agent's own command: confined, and without secret variables."""
        self.hook = self.folder / "hook"
        """As `command`, for what the program runs of its own accord. No approval lets it out."""
        self.shell = self.folder / "bin/bash"
        self._passes = self.folder / "passes"
        self._errors = scratch.resolve() / "server-errors"
        self._servers: list[Server] = []
        self._explained: set[str] = set()
        self._env = env
        entries = env.get("PATH", os.defpath).split(os.pathsep)
        worktree = [str(confinement.write[0])]
        self._path = os.pathsep.join(entry for entry in entries if entry[:1] == "/" and not within(entry, worktree))
        self.bash = shutil.which("bash", path=self._path) or "/bin/bash"
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.rmtree(self._errors, ignore_errors=True)
        self._passes.mkdir(parents=True)
        self._errors.mkdir()
        self.shell.parent.mkdir()

    @cached_property
    def program_environment(self) -> Mapping[str, str]:
        """The program finds nothing of the worktree's, where an agent could have put a `node` or a `git`."""
        confinement = self.confinement
        caches.prepare(self._cache, confinement.env, confinement.home)
        env = caches.variables(self._cache, self._env, confinement.home)
        for name in ("PYTHONPATH", "VIRTUAL_ENV", "XDG_CACHE_HOME", ENTERED):
            env.pop(name, None)
        if own_cache := self._env.get("XDG_CACHE_HOME"):
            env["XDG_CACHE_HOME"] = own_cache
        path = os.pathsep.join([str(self.shell.parent), self._path])
        return env | {"PATH": path, "TMPDIR": str(confinement.temporary)}

    def server(self, name: str, declaration: object) -> Path:
        """The script that `write` will make for an MCP server: as `hook`, but with the variables that it declares."""
        key = f"server-{len(self._servers)}"
        self._servers.append(Server(name, names_in(declaration), self.folder / key, self._errors / key))
        return self.folder / key

    def explain_servers(self) -> list[str]:
        """What MCP servers have missed, as far as that has not been said."""
        sentences = (sentence for server in self._servers for sentence in server.explain(self.confinement))
        new = [sentence for sentence in sentences if sentence not in self._explained]
        self._explained.update(new)
        return new

    def write(self, program_env: Mapping[str, str], secrets: Collection[str] = ()) -> None:
        """`secrets` names more variables to keep from commands, which the program may set by itself."""
        confinement = self.confinement
        exports = self._exports(confinement.with_own_places(self._env))
        inside = self._exports(confinement.environment(self._env))
        named = confinement.settings.env
        hidden = {*secret_names(program_env, named), *(name for name in secrets if name not in named)}
        policy = confinement.policy()
        sandbox = confinement.sandbox
        # A command may end what an earlier one started. The outer sandbox keeps its signals from going further.
        enter = shlex.join(sandbox.prefix(replace(policy, signals=sandbox.nests), self.folder / "command-policy"))
        enter_hook = shlex.join(sandbox.prefix(policy, self.folder / "hook-policy"))
        passes = _PASSES.format(passes=shlex.quote(str(self._passes)), unquote=UNQUOTE, exports=exports)
        without_secrets = f"{inside}\n{_unset(hidden)}\n"
        script(self.command, f'{passes}{without_secrets}exec {enter} "$@"\n')
        script(self.hook, f'{without_secrets}exec {enter_hook} "$@"\n')
        for server in self._servers:
            errors = shlex.quote(str(server.errors))
            script(server.script, f'{inside}\n{_unset(hidden - server.kept)}\nexec {enter_hook} "$@" 2>> {errors}\n')
        script(self.shell, _SHELL.format(shell=shlex.quote(self.bash), command=shlex.quote(str(self.command))))
        # The program looks at the worktree with git, whose settings there are the agent's and can name a command.
        if git := shutil.which("git", path=self._path):
            script(self.shell.with_name("git"), f'exec {shlex.join([str(self.hook), git])} "$@"\n')

    def _exports(self, inside: Mapping[str, str]) -> str:
        changed = {name: value for name, value in inside.items() if self.program_environment.get(name) != value}
        changed[ENTERED] = str(self.folder)
        return "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in changed.items())

    def start(self, own: Sequence[Path], argv: Sequence[str], spawn: Spawn, *, locks_home: bool = False) -> Process:
        """Starts the program, which may write to `own`. With `locks_home` it makes and renews files in the home."""
        confinement = self.confinement
        if not confinement.sandbox.nests:
            return spawn(argv)
        for folder in own:
            with suppress(OSError):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tokens = [Path(confinement.home, name) for name in CLOUD_TOKENS]
        writable = (*own, *tokens, self._cache, self._passes, self._errors)
        inner = confinement.policy()
        outer = replace(
            inner,
            write=(*inner.write, *map(os.path.realpath, writable)),
            read=(*inner.read, str(self.folder.parent)),
            locks=(confinement.home,) if locks_home else (),
            # Beside a hidden path, only the files that exist at the start can be read.
            hidden=() if locks_home else tuple(confinement.private),
            sockets=None,
            nested_sockets=(*inner.write, *(inner.sockets or ())),
        )
        return confinement.sandbox.start(outer, argv, spawn)

    def let_out(self, command: str) -> None:
        """The next run of this command skips the inner sandbox, and so has the user's credentials."""
        # Programs quote a command anew, and add redirections before a pipe.
        if letters := unquoted(command.partition("|")[0]):
            draft = self.folder / "pass"
            draft.write_bytes(letters.encode(errors="replace"))
            draft.replace(self._passes / os.urandom(6).hex())

    def withdraw_passes(self) -> None:
        for file in self._passes.glob("*"):
            file.unlink(missing_ok=True)

    @property
    def _cache(self) -> Path:
        """For the user's own MCP servers and plugins. They run outside the inner sandbox, so it may not write here."""
        return self.confinement.cache.with_name("programs")


def unquoted(command: str) -> str:
    """Its letters, which stay the same however it is quoted."""
    return command.translate(dict.fromkeys(map(ord, _QUOTING)))


def _unset(names: Collection[str]) -> str:
    plain = sorted(name for name in names if re.fullmatch(r"[A-Za-z_]\w*", name, re.A))
    return " ".join(["unset", "BASH_ENV", *plain])


def _all_but(folder: Path, closed: Sequence[Path]) -> Iterator[Path]:
    """A link is left out, since it could lead to a credential."""
    for entry in folder.iterdir():
        if entry.is_symlink() or entry in closed:
            continue
        if entry.is_dir() and any(file.is_relative_to(entry) for file in closed):
            yield from _all_but(entry, closed)
        else:
            yield entry


def script(path: Path, text: str) -> Path:
    path.write_bytes(os.fsencode(f"#!/bin/sh\n{text}"))
    path.chmod(0o700)
    return path
