"""Runs the user's commit hooks on a change, in a worktree of their own, and finds out who can mend a refusal."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..processes import Cancel
from ..text import clip
from .committing import Committer
from .convention import conventional, recent_subjects, wants_conventional
from .git import Blocked, Git, encode
from .pool import Pool
from .tooling import Tooling

PRE_COMMIT = "pre-commit"
MESSAGE_HOOKS = ("prepare-commit-msg", "commit-msg")
MOST_REWRITES = 3
"""One formatter's result may give the next something to do."""

_ABOUT_THE_BRANCH = re.compile(r"(?<!% )\bbranch\b|symbolic-ref|abbrev-ref", re.IGNORECASE)
_ABOUT_THE_MACHINE = re.compile(r"(?:command|:|`) not found|user\.(?:email|name)", re.IGNORECASE)


@dataclass(frozen=True)
class Hooked:
    """What the hooks made of a commit."""

    tree: str
    message: str
    refused_by: str | None = None
    output: str = ""

    @property
    def refusal(self) -> str:
        return f"The {self.refused_by} hook refused the commit.\n{self.output}".strip()


def installed(committer: Committer) -> tuple[str, ...]:
    """`git commit` would also run post-commit, which may push."""
    return tuple(name for name in (PRE_COMMIT, *MESSAGE_HOOKS) if os.access(committer.hook_folder / name, os.X_OK))


class Hooks:
    def __init__(
        self, git: Git, committer: Committer, pool: Pool, branch: str, tooling: Tooling, cancel: Cancel
    ) -> None:
        self._git = git
        self._committer = committer
        self._pool = pool
        self._branch = branch
        self._tooling = tooling
        self._cancel = cancel
        self.names = installed(committer)

    def judge(self, tree: str, parent: str, message: str, *, refused_before: bool) -> Hooked:
        """A refusal that is returned is the author's to mend. One that is not raises Blocked."""
        hooked = self._settled(tree, parent, message, self.names)
        if hooked.refused_by == PRE_COMMIT:
            self._rule_out_the_user(hooked, parent, refused_before)
        elif hooked.refused_by:
            hooked = self._reworded(hooked, parent, message)
        return hooked

    def formatted(self, tree: str, parent: str) -> str:
        return self._settled(tree, parent, "Format", (PRE_COMMIT,)).tree

    def _settled(self, tree: str, parent: str, message: str, names: Sequence[str]) -> Hooked:
        """Some formatters refuse the commit that they have just put right. A person would commit again."""
        hooked = self._run(tree, parent, message, names)
        for _ in range(MOST_REWRITES):
            if hooked.refused_by != PRE_COMMIT or hooked.tree == tree:
                break
            tree = hooked.tree
            hooked = self._run(tree, parent, message, names)
        return hooked

    def _reworded(self, refused: Hooked, parent: str, message: str) -> Hooked:
        """The form of a subject is not worth a turn, and a sign-off is not the author's to give."""
        names = [name for name in self.names if name in MESSAGE_HOOKS]
        reworded = conventional(message)
        if reworded != message and wants_conventional(refused.output, recent_subjects(self._git, parent)):
            message = reworded
            if not (hooked := self._run(refused.tree, parent, message, names)).refused_by:
                return hooked
        signed = self._committer.signed_off(message)
        if signed != message and not self._run(refused.tree, parent, signed, names).refused_by:
            raise Blocked(
                f"{clip(refused.refusal, 2000)}\nIt accepts the commit with a Signed-off-by line, which is yours to "
                "give. Set `signoff = true` in your settings, then try again."
            )
        return refused

    def _rule_out_the_user(self, refused: Hooked, parent: str, refused_before: bool) -> None:
        """A hook that refuses a commit of nothing may still want what the task brings, such as a passing test."""
        nothing = self._run(self._git("rev-parse", f"{parent}^{{tree}}"), parent, refused.message, (PRE_COMMIT,))
        if not nothing.refused_by:
            return
        script = (self._committer.hook_folder / PRE_COMMIT).read_bytes()[:100_000].decode(errors="replace")
        alike = re.sub(r"\d+", "", nothing.output) == re.sub(r"\d+", "", refused.output)
        names_branch = self._branch in re.findall(r"[\w./-]*\w", nothing.output)
        guards = _ABOUT_THE_BRANCH.search(nothing.output) or (
            alike and (names_branch or _ABOUT_THE_BRANCH.search(script))
        )
        if guards or _ABOUT_THE_MACHINE.search(nothing.output) or (alike and refused_before):
            raise Blocked(
                f"{clip(refused.refusal, 2000)}\nIt refuses a commit on {self._branch or 'this branch'} that changes "
                "nothing too, so the work is not the cause. Give the hook what it asks for, then try again."
            )

    def _run(self, tree: str, parent: str, message: str, names: Sequence[str]) -> Hooked:
        """Shows the hooks a worktree in which `tree` is staged on top of `parent`, as `git commit` would."""
        tooling = self._tooling
        candidate = self._git.private_commit(tree, [parent], "For the commit hooks")
        worktree = self._pool.claim("hooks", "", candidate, tooling.env)
        worktree.begin("hooks", candidate, tooling.env, writes=False)
        if not (ready := worktree.set_up(tooling, self._cancel)).passed:
            raise Blocked(
                f"The set-up for the commit hooks failed: {ready.command}\n{clip(ready.output, 2000)}\n"
                "Mend the set-up, then try again."
            )
        file = worktree.show_staged(self._branch or None, parent) / "COMMIT_EDITMSG"
        file.write_bytes(encode(message.strip() + "\n"))
        arguments = {PRE_COMMIT: [], "prepare-commit-msg": [str(file), "message"], "commit-msg": [str(file)]}
        hooked = Hooked(tree, message)
        for name in names:
            folder = f"core.hooksPath={self._committer.hook_folder}"
            command = shlex.join(["git", "-c", folder, "hook", "run", name, "--", *arguments[name]])
            env = worktree.shell.environment(tooling) | {"GIT_EDITOR": ":"}
            result = worktree.shell.run(command, tooling, self._cancel, env)
            if self._cancel.is_set():
                raise Blocked(f"The {name} hook was stopped.")
            if not result.passed:
                hooked = replace(hooked, refused_by=name, output=result.output)
                break
        tree = worktree.tree_after_hooks()
        return replace(hooked, tree=tree, message=file.read_bytes().decode(errors="surrogateescape"))
