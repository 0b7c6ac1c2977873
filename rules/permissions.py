"""Decides which shell commands `allow` covers, and what "always" adds to it."""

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

# They only shorten output, or go to a folder further down.
_HARMLESS = re.compile(r"(head|tail)( -[nc])?( [-+]?\d+)?|wc( -[lwc])?|cd \w[\w-]*(/\w[\w-]*)*/?")
TEST_RUNNERS = (
    *("pytest", "python -m pytest", "python3 -m pytest", "python -m unittest", "python3 -m unittest"),
    *("uv run pytest", "poetry run pytest", "npm test", "npm run test", "pnpm test", "yarn test", "bun test"),
    *("npx jest", "npx vitest", "node --test", "cargo test", "go test", "mvn test", "bundle exec rspec"),
)
_WORD = re.compile(r"[\w./:@][\w./:@-]*")
# These do whatever their arguments say, so no prefix of theirs is narrower than "anything".
_NO_PREFIX = {
    *("rm", "mv", "cp", "dd", "chmod", "chown", "kill", "pkill", "killall", "find", "sed", "awk", "curl", "wget"),
    *("sudo", "doas", "env", "xargs", "eval", "exec", "nohup", "nice", "time", "timeout", "command", "ssh", "!"),
}
_WITH_SUBJECT = re.compile(
    r"(python|pip)[\d.]*|(ba|z)?sh|node|deno|ruby|perl|php|git|gh|glab|npm|npx|pnpm|yarn|bunx?|uvx?|poetry|pdm|hatch"
    r"|cargo|go|make|just|mvnw?|gradlew?|dotnet|bundle|gem|docker|podman|kubectl|helm|terraform|aws|gcloud|az|fly"
)
"""Programs whose next word, a subcommand or a script, says what they will do."""
_GROUPS = {"run", "exec", "dlx", "-m", "compose", "pr", "mr", "issue", "release", "repo", "s3"}
"""Subcommands that need one more word."""


def permitted(command: str, allow: Sequence[str]) -> bool:
    """True for the exact text of an entry, or if each part of the command matches an entry or is read-only git."""
    command = command.strip()
    entries = [entry.strip() for entry in allow]
    if command and command in entries:
        return True
    parts = _parts(command) if len(command) <= MAX_COMMAND else []
    return bool(parts) and all(_part_permitted(part, entries) for part in parts)


def always_allows(command: str) -> tuple[str, ...]:
    """The entries that "always" adds to `allow`: a prefix of each part, else the exact text, else nothing."""
    parts = _parts(command.strip()) if len(command) <= MAX_COMMAND else []
    entries = tuple(dict.fromkeys(_prefix(part) or part for part in parts if not _part_permitted(part, [])))
    widened_by_a_star = any("*" in part and not _prefix(part) for part in parts)
    if entries and not widened_by_a_star and permitted(command, entries):
        return entries
    return (command.strip(),) if command.strip() and "*" not in command else ()


def runner_entries(check: str) -> tuple[str, ...]:
    """Entries for running the project's tests with any arguments. They allow no more than the check itself does."""
    own = (prefix for part in _parts(check.strip()) if (prefix := _prefix(part)) and _runs_tests(prefix))
    return tuple(dict.fromkeys((*own, *(f"{runner} *" for runner in TEST_RUNNERS)))) if check else ()


def _runs_tests(prefix: str) -> bool:
    return bool(re.search(r"test|check|spec|jest|mocha|phpunit|\btox\b|\bnox\b|verify", prefix))


def _prefix(part: str) -> str | None:
    """The words that say what a simple command does, and a star for its arguments."""
    words = part.split()
    taken: list[str] = []
    wants_subject = True
    while wants_subject:
        if not words or not (_WORD.fullmatch(word := words.pop(0)) or (taken and word == "-m")):
            return None
        taken.append(word)
        program = word.rpartition("/")[2]
        if program in _NO_PREFIX:
            return None
        wants_subject = bool(_WITH_SUBJECT.fullmatch(program)) or (len(taken) > 1 and word in _GROUPS)
    return " ".join([*taken, "*"])


def _parts(command: str) -> list[str]:
    """The simple commands of a list or a pipeline. Empty if it holds any other syntax."""
    parts = [""]
    position = 0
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
    if part in entries or _HARMLESS.fullmatch(part):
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
