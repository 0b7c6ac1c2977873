"""Pushes a run's branch and opens its pull request through gh."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from ..errors import BadInput
from ..text import clip, headline, printable
from .git import Answer, Blocked, Git

MAX_BODY_CHARACTERS = 65_000
"""GitHub refuses a body of more than 65,536."""

_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}
_SECONDS = 600


def require_pull_requests(root: Path, env: Mapping[str, str]) -> None:
    _remotes(Git(root, env, "user"))
    _gh(env)


def open_pull_request(
    root: Path, env: Mapping[str, str], *, branch: str, tip: str, base_branch: str, title: str, body: str
) -> str:
    """Returns the address of the pull request. If the branch has an open one, that gets the new commits."""
    git = Git(root, {**env, **_NO_PROMPTS}, "user")
    remote, ref = _remote_for(git, base_branch), f"refs/heads/{branch}"
    # The lease lets a rebuilt run branch replace our own last push, and never what someone else added.
    push = ("push", "-q", "--no-follow-tags", "--recurse-submodules=no", f"--force-with-lease={ref}")
    command = git.command("-c", f"remote.{remote}.mirror=false", *push, "--", remote, f"{tip}:{ref}")
    if (pushed := git.execute(command, timeout=_SECONDS, own_session=True)).code:
        raise Blocked(f"Cannot push {branch} to {remote}: {_said(pushed)}\nMend that, then try again.")

    def gh(*args: str, stdin: str | None = None) -> Answer:
        in_root = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', str(root)]
        return git.execute([*in_root, _gh(env), "pr", *args], stdin=stdin, timeout=_SECONDS, own_session=True)

    options = (f"--head={branch}", f"--base={base_branch}")
    text = clip(printable(body), MAX_BODY_CHARACTERS)
    created = gh("create", *options, f"--title={headline(title, 200) or branch}", "--body-file=-", stdin=text)
    if created.code == 0 and (addresses := re.findall(r"https?://\S+", created.out)):
        return addresses[-1]
    try:
        return str(json.loads(gh("list", *options, "--state=open", "--json=url").out)[0]["url"])
    except (ValueError, LookupError, TypeError):
        raise Blocked(
            f"{branch} is pushed, but gh could not open the pull request: {_said(created)}\nMend that, then try again."
        ) from None


def _remotes(git: Git) -> list[str]:
    if not (remotes := git("remote").splitlines()):
        raise BadInput("--pr needs a remote, and this repository has none. Add one with `git remote add origin URL`.")
    return remotes


def _remote_for(git: Git, base_branch: str) -> str:
    """Where git itself would push the base branch."""
    remotes = _remotes(git)
    keys = (f"branch.{base_branch}.pushRemote", "remote.pushDefault", f"branch.{base_branch}.remote")
    named = [*(git.attempt("config", "--get", key).out.strip() for key in keys), "origin"]
    return next((name for name in named if name in remotes), remotes[0])


def _gh(env: Mapping[str, str]) -> str:
    if not (program := shutil.which("gh", path=env.get("PATH", ""))):
        raise BadInput("--pr needs gh, the GitHub command line. Install it, then log in with `gh auth login`.")
    return program


def _said(answer: Answer) -> str:
    return clip(printable(answer.err or answer.out).strip(), 2000)
