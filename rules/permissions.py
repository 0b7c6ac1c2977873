"""Decides which shell commands an agent may run without asking."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

MAX_COMMAND = 20_000

# Anything that this does not match (substitutions, redirections, subshells, comments) is not understood, so it asks.
_TOKEN = re.compile(
    r"(?P<harmless>(?:(?<=\s)[12&])?(?:>&[12]|>>? ?/dev/null)(?=[\s;&|]|$))"
    r"|(?P<separator>&&|\|\||[;|&\n])"
    r"""|'[^']*+'|"(?:[^"\\$`]|\\[^\n])*+"|\\[^\n]|(?<=[\w/.-])\#|[^\s'"\\$`<>(){};|&#\x00-\x1f]++|[ \t]++"""
)
_READS = {
    *("status", "diff", "log", "show", "blame", "grep", "shortlog", "describe", "rev-parse", "rev-list"),
    *("ls-files", "ls-tree", "cat-file", "merge-base", "show-ref", "diff-tree", "name-rev", "check-ignore"),
}
_LISTS = {
    "branch": {"-a", "-r", "-v", "-vv", "--all", "--list", "--remotes", "--show-current"},
    "tag": {"-l", "--list"},
    "remote": {"-v"},
}
# With these git writes a file, reads outside the repository or runs a program. It accepts any clear prefix of one.
_UNSAFE = (
    *("--output", "--ext-diff", "--textconv", "--filters", "--open-files-in-pager", "--no-index", "--contents"),
    *(
        "--exec",
        "--upload-pack",
        "--receive-pack",
        "--config",
        "--show-signature",
        "--help",
        "--extcmd",
        "--ignore-revs-file",
    ),
)
_UNSAFE_LETTERS = {"grep": "Of", "rebase": "x", "difftool": "x", "clone": "uc", "ls-remote": "u"}


def permitted(command: str, allow: Sequence[str]) -> bool:
    """True for the exact text of an entry, or if each part of the command matches an entry or is read-only git."""
    command = command.strip()
    entries = [entry.strip() for entry in allow]
    if command and command in entries:
        return True
    parts = _parts(command) if len(command) <= MAX_COMMAND else []
    return bool(parts) and all(_part_permitted(part, entries) for part in parts)


def _parts(command: str) -> list[str]:
    """The simple commands of a list or a pipeline. Empty if it holds any other syntax."""
    parts, position = [""], 0
    while position < len(command):
        if not (token := _TOKEN.match(command, position)):
            return []
        if token["separator"]:
            parts.append("")
        elif not token["harmless"]:
            parts[-1] += token[0]
        position = token.end()
    return [part.strip(" \t") for part in parts if part.strip(" \t")]


def _part_permitted(part: str, entries: list[str]) -> bool:
    if part in entries:
        return True
    try:
        words = shlex.split(part)
    except ValueError:
        return False
    if words[0].rpartition("/")[2] == "git":
        arguments = [word for word in words[1:] if word not in ("--no-pager", "--no-optional-locks")]
        if not arguments or _git_is_unsafe(arguments[0], arguments[1:]):
            return False
        if words[0] == "git" and _git_only_reads(arguments[0], arguments[1:]):
            return True
    return any(_matches(part, entry) or _matches(" ".join(part.split()), entry) for entry in entries)


def _git_is_unsafe(action: str, arguments: list[str]) -> bool:
    if action.startswith("-"):
        return True
    for word in arguments:
        option = word.partition("=")[0]
        # Given a path outside the repository, `git diff` reads any file.
        if action == "diff" and re.search(r"^[/~]|(?:^|/)\.[.*?\[][.*?\]]*(?:/|$)", word):
            return True
        if word == "--":
            continue
        if word.startswith("--"):
            if option != "--text" and any(unsafe.startswith(option) for unsafe in _UNSAFE):
                return True
        elif word.startswith("-") and set(word) & set(_UNSAFE_LETTERS.get(action, "")):
            return True
        # The shell could expand a pattern into an option, given a file with such a name.
        if re.match(r"[*?\[]|-[\w-]*[*?\[]", word) and "--" not in arguments[: arguments.index(word)]:
            return True
    return False


def _git_only_reads(action: str, arguments: list[str]) -> bool:
    if action in _LISTS:
        return set(arguments) <= _LISTS[action]
    return action in _READS or (action in ("stash", "worktree") and arguments == ["list"])


def _matches(part: str, entry: str) -> bool:
    """Only `*` is special. `npm test *` also matches `npm test` alone."""
    pattern = entry.replace("[", "[[]").replace("?", "[?]")
    return fnmatchcase(part, pattern) or fnmatchcase(part, pattern.removesuffix(" *"))
