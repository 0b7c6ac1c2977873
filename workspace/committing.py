"""Makes the commits that will land: with the user's identity and signature, away from their checkout."""

import re
from collections.abc import Mapping
from pathlib import Path

from ..text import clip, printable
from .git import Blocked, Git, fields, is_stand_in, is_write_failure

_SIGNING_SECONDS = 180
_NO_IDENTITY = (
    "Git has no identity to commit with. "
    "Set one with `git config user.name NAME` and `git config user.email ADDRESS`, then try again."
)


class Committer:
    """Reads the user's settings once, so it serves one stack of commits."""

    def __init__(self, root: Path, env: Mapping[str, str], signoff: bool | None = None) -> None:
        """A `signoff` of None leaves that to git's format.signOff."""
        self._git = Git(root, env, "user")
        wanted = r"^(commit\.gpgsign|core\.hookspath|format\.signoff)$"
        found = self._git.attempt("config", "-z", "--get-regexp", wanted).out
        settings = {entry.partition("\n")[0] for entry in fields(found)}
        self._signs = "commit.gpgsign" in settings and self._git("config", "--bool", "commit.gpgsign") == "true"
        if signoff is None:
            signoff = "format.signoff" in settings and self._git("config", "--bool", "format.signoff") == "true"
        self.signs_off = signoff
        # The checkout's own hooks judge, so that a change cannot switch off what would refuse it.
        if "core.hookspath" in settings:
            self.hook_folder = root / self._git("config", "--path", "core.hooksPath")
        else:
            self.hook_folder = self._git.common_dir() / "hooks"
        # Git would make up an address from the machine's name.
        self._options = ["-c", "i18n.commitEncoding=UTF-8", "-c", f"user.useConfigOnly={'EMAIL' not in self._git.env}"]

    def signed_off(self, message: str) -> str:
        """`message`, which ends in its trailers, with the user's Signed-off-by."""
        identity = self._git.attempt(*self._options, "var", "GIT_COMMITTER_IDENT")
        if identity.code:
            raise Blocked(_NO_IDENTITY)
        trailer = "Signed-off-by: " + re.sub(r" \d+ [+-]\d+$", "", identity.out.strip())
        return message if trailer in message.split("\n") else f"{message.rstrip()}\n{trailer}\n"

    def commit(
        self, tree: str, parent: str, message: str, author: Mapping[str, str] | None = None, merged: str | None = None
    ) -> str:
        """`author` holds git's variables for someone other than the user. `merged` is a second parent."""
        command = [*self._options, "commit-tree", tree, *([] if is_stand_in(parent) else ["-p", parent])]
        command += ["-p", merged] if merged else []
        text = message.replace("\0", "").strip() + "\n"
        if self._signs:
            answer = self._git.attempt(*command, "-S", stdin=text, env=author, timeout=_SIGNING_SECONDS)
        else:
            answer = self._git.attempt(*command, "--no-gpg-sign", stdin=text, env=author)
        if answer.code == 0:
            return answer.out.strip()
        if any(self._git.attempt(*self._options, "var", f"GIT_{who}_IDENT").code for who in ("AUTHOR", "COMMITTER")):
            raise Blocked(_NO_IDENTITY)
        if self._signs and not is_write_failure(answer.err):
            raise Blocked(
                f"commit.gpgsign is on, and signing failed: {clip(printable(answer.err).strip(), 1000)}\n"
                "Unlock or set the signing key, then try again."
            )
        raise self._git.failure(command, answer)
