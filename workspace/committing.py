"""Makes the commits that will land: with the user's identity, hooks and signature, away from their checkout."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..processes import Cancel
from ..text import clip, printable
from .git import Blocked, Git, encode, fields, is_stand_in, is_write_failure
from .pool import Pool
from .staging import stage
from .tooling import Tooling

_HOOKS: tuple[str, ...] = ("pre-commit", "prepare-commit-msg", "commit-msg")
_SIGNING_SECONDS = 180


@dataclass(frozen=True)
class Hooked:
    """What the hooks made of a commit."""

    tree: str
    message: str
    refusal: str | None


class Committer:
    """Reads the user's settings once, so it serves one stack of commits."""

    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self._git = Git(root, env, "user")
        found = self._git.attempt("config", "-z", "--get-regexp", r"^(commit\.gpgsign|core\.hookspath)$").out
        settings = {entry.partition("\n")[0] for entry in fields(found)}
        self._signs = "commit.gpgsign" in settings and self._git("config", "--bool", "commit.gpgsign") == "true"
        # The checkout's own hooks judge, so that a change cannot switch off what would refuse it.
        if "core.hookspath" in settings:
            self._folder = root / self._git("config", "--path", "core.hooksPath")
        else:
            self._folder = self._git.common_dir() / "hooks"
        self.hooks = [name for name in _HOOKS if os.access(self._folder / name, os.X_OK)]

    def commit(self, tree: str, parent: str, message: str) -> str:
        # Git would make up an address from the machine's name.
        options = ["-c", "i18n.commitEncoding=UTF-8", "-c", f"user.useConfigOnly={'EMAIL' not in self._git.env}"]
        command = [*options, "commit-tree", tree, *([] if is_stand_in(parent) else ["-p", parent])]
        text = message.replace("\0", "").strip() + "\n"
        if self._signs:
            answer = self._git.attempt(*command, "-S", stdin=text, timeout=_SIGNING_SECONDS)
        else:
            answer = self._git.attempt(*command, "--no-gpg-sign", stdin=text)
        if answer.code == 0:
            return answer.out.strip()
        if any(self._git.attempt(*options, "var", f"GIT_{who}_IDENT").code for who in ("AUTHOR", "COMMITTER")):
            raise Blocked(
                "Git has no identity to commit with. "
                "Set one with `git config user.name NAME` and `git config user.email ADDRESS`, then try again."
            )
        if self._signs and not is_write_failure(answer.err):
            raise Blocked(
                f"commit.gpgsign is on, and signing failed: {clip(printable(answer.err).strip(), 1000)}\n"
                "Unlock or set the signing key, then try again."
            )
        raise self._git.failure(command, answer)

    def run_hooks(
        self, pool: Pool, candidate: str, parent: str, message: str, tooling: Tooling, cancel: Cancel
    ) -> Hooked:
        """Shows the hooks a worktree in which `candidate` is staged on top of `parent`, as `git commit` would."""
        worktree = pool.claim("hooks", "", candidate, tooling.env)
        worktree.begin("hooks", candidate, tooling.env, writes=False)
        if not (ready := worktree.set_up(tooling, cancel)).passed:
            raise Blocked(
                f"The set-up for the commit hooks failed: {ready.command}\n{clip(ready.output, 2000)}\n"
                "Mend the set-up, then try again."
            )
        git = worktree.site.open(tooling.env)
        git.set_refs({"HEAD": parent})
        file = Path(worktree.site.contents.git_dir, "COMMIT_EDITMSG")
        file.write_bytes(encode(message.strip() + "\n"))
        arguments = dict(zip(_HOOKS, ([], [str(file), "message"], [str(file)]), strict=True))
        refusal = None
        # `git commit` would also run post-commit, which may push.
        for hook in self.hooks:
            command = ["git", "-c", f"core.hooksPath={self._folder}", "hook", "run", hook, "--", *arguments[hook]]
            result = worktree.run(
                shlex.join(command), tooling, cancel, worktree.environment(tooling) | {"GIT_EDITOR": ":"}
            )
            if cancel.is_set():
                raise Blocked(f"The {hook} hook was stopped.")
            if not result.passed:
                refusal = f"The {hook} hook refused the commit.\n{result.output}".strip()
                break
        tree = stage(worktree.site, git, parent, new_files=False).findings.tree
        return Hooked(tree, file.read_bytes().decode(errors="surrogateescape"), refusal)
