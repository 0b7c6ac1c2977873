"""The branch of a run's pull request, on the remote. It only ever moves forward, whoever else pushes to it."""

import re
from collections.abc import Mapping
from pathlib import Path

from ..bus.pull_requests import Conflict, Pushed
from ..text import clip, printable
from .committing import Committer
from .git import PRIVATE_REFS, Answer, Blocked, Git
from .logins import hiding_logins, without_secret
from .replay import replay
from .run_branch import found_between

_SECONDS = 600
_FETCH = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--refmap=")
_OUTAGE = re.compile(
    r"could not resolve host|failed to connect|connection (refused|reset|timed out)|unreachable|error: (5\d\d|429)",
    re.I,
)


class OutOfReach(Blocked):
    """The remote did not answer, which may pass."""


class RemoteBranch:
    def __init__(self, root: Path, env: Mapping[str, str], run: str, name: str, remote: str) -> None:
        self._root = root
        self._env = {**env, "GIT_TERMINAL_PROMPT": "0"}
        self._git = Git(root, self._env, "quiet")
        self._name = name
        self._remote = remote
        self._refs = f"{PRIVATE_REFS}work/{run}/pull-request"

    def fetch(self) -> str | None:
        """Its head, if it exists. It is read from where it is pushed to."""
        url = self._git("remote", "get-url", "--push", "--", self._remote)
        source = without_secret(url)
        return self._fetch(source, {source: url}, self._name, "head")

    def fetch_base(self, remote: str, branch: str) -> str | None:
        return self._fetch(remote, self._addresses(remote), branch, "base")

    def _fetch(self, source: str, addresses: Mapping[str, str], branch: str, name: str) -> str | None:
        ref = f"{self._refs}/{name}"
        fetched = _over_the_network(self._git, addresses, *_FETCH, "--", source, f"+refs/heads/{branch}:{ref}")
        if "couldn't find remote ref" in fetched.err:
            return None
        if fetched.code:
            raise _failure(f"fetch {branch}", fetched)
        return self._git.resolve(ref)[0]

    def _addresses(self, remote: str, *, push: bool = False) -> dict[str, str]:
        """Each as it is written in the settings, and as it is once git has applied `insteadOf`."""

        def written(key: str) -> list[str]:
            return self._git.attempt("config", "--get-all", f"remote.{remote}.{key}").out.splitlines()

        meant = self._git("remote", "get-url", "--all", *(["--push"] if push else []), "--", remote).splitlines()
        return dict(zip((push and written("pushurl")) or written("url"), meant, strict=False))

    def holds(self, head: str, commit: str) -> bool:
        return self._git.contains(head, commit)

    def last_known(self, head: str | None, recorded: str | None) -> str | None:
        """The commit up to which the run knows the branch. A push may have gone through without being recorded."""
        sent = self._git.resolve(f"{self._refs}/sent")[0]
        if sent and head and self._git.contains(head, sent) and (not recorded or self._git.contains(sent, recorded)):
            return sent
        return recorded

    def unpushed(self, tip: str, known: str | None, base: str) -> tuple[str, ...]:
        return tuple(self._git("rev-list", tip, f"^{base}", f"^{known or base}").split())

    def pushed_by_others(self, head: str, known: str | None, tip: str, base: str, target: str | None) -> Pushed | None:
        """`base` and `tip` are the run's, and `target` is the head of the branch that it is to be merged into."""
        git = self._git
        if head == known or (git.contains(tip, head) and (not known or git.contains(head, known))):
            return None
        before = known or self._merge_base(head, tip) or base
        parted = target and self._merge_base(head, target)
        return Pushed(
            head=head,
            base=parted if parted and (git.contains(parted, base) or not git.contains(head, base)) else base,
            commits=found_between(git, before, head),
            continues=git.contains(tip, before) and (git.contains(before, base) or before == base),
        )

    def _merge_base(self, one: str, other: str) -> str | None:
        return self._git.attempt("merge-base", one, other).out.strip() or None

    def conflict(self, head: str, target: str) -> Conflict | None:
        parted = self._merge_base(head, target)
        if parted is None or parted == target:
            return None
        replayed = replay(self._git, target, parted, head)
        if replayed.clean:
            return None
        commit = self._git.private_commit(replayed.tree, [target], "Replayed onto the base branch")
        self._git.set_refs({f"{self._refs}/conflict": commit})
        return Conflict(base=target, commit=commit, files=replayed.conflicts, output=replayed.output)

    def successor(self, head: str | None, tip: str, base: str, target: str, signoff: bool | None) -> str:
        """A commit that has the tree of `tip` and follows `head`. Only a rebuilt run branch needs a new one."""
        git = self._git
        if head is None or git.contains(tip, head):
            return tip
        tree, old_tree = git.resolve(f"{tip}^{{tree}}", f"{head}^{{tree}}")
        assert tree
        git.set_refs({f"{self._refs}/rebuilt-{tip}": tip})  # the tasks' own commits, for a later replay
        merges = not git.contains(head, base)
        if tree == old_tree and not merges:
            return head
        committer = Committer(self._root, self._env, signoff)
        message = f"Merge branch '{target}' into {self._name}" if merges else "Take back work that was reverted"
        if committer.signs_off:
            message = committer.signed_off(f"{message}\n\nCallboard-Update: {self._name}")
        return committer.commit(tree, head, message, merged=base if merges else None)

    def push(self, commit: str) -> Blocked | None:
        """Never by force. Returns why it failed, since the cause may be a push that came first."""
        self._git.set_refs({f"{self._refs}/sent": commit})
        options = ("-c", f"remote.{self._remote}.mirror=false", "push", "-q", "--no-follow-tags")
        target = ("--recurse-submodules=no", "--", self._remote, f"{commit}:refs/heads/{self._name}")
        addresses = self._addresses(self._remote, push=True)
        pushed = _over_the_network(Git(self._root, self._env, "user"), addresses, *options, *target)
        if pushed.code == 0:
            return None
        return _failure(f"push {self._name} to {self._remote}", pushed)


def _over_the_network(git: Git, addresses: Mapping[str, str], *args: str) -> Answer:
    return git.execute(git.command(*args), env=hiding_logins(addresses, git.env), timeout=_SECONDS, own_session=True)


def _failure(what: str, answer: Answer) -> Blocked:
    said = clip(printable(answer.err or answer.out).strip(), 2000)
    kind = OutOfReach if _OUTAGE.search(said) else Blocked
    return kind(f"Cannot {what}: {said}\nMend that, then try again.")
