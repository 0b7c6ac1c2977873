"""Follows a check's command into the package scripts, Makefile targets and script files that it calls."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from itertools import pairwise
from typing import Any

from ..detection import MAKEFILES
from ..detection.folder import table
from ..workspace import findings
from . import shell

Read = Callable[[str], str | None]
"""The text of a file, by its path from the repository's root. None if there is no such file."""
Tracked = Callable[[], Iterable[str]]
"""Lists the repository's files. Only a path that is computed needs them."""

_WITH_THE_TESTS = re.compile(
    r"(^|/)((t|__mocks__|__snapshots__|testdata|fixtures)/|(tests?\.\w+|conftest\.py|test-[^/]*)$)|\.test-d\.ts$"
)
_RUNS_THE_TESTS = re.compile(r"(^|/)((scripts?|bin|ci|tools)/|run[^/]*$)")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "concurrently")
_SHELLS = ("sh", "bash", "dash", "zsh", ".", "source")
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|ruby|perl|php")
_WRAPPER = re.compile(
    r"\w+=.*|[-@].*|\d+[sm]?|env|exec|time|timeout|nice|cross-env|npx|uv|poetry|pdm|run|c8|nyc|coverage"
)
_LONGEST_VALUE = 1000
_VARIABLE = re.compile(r"\$(?:\{(\w*)[^}]*\}|(\w+|[@*]))")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`\n]*)`")
_OWN_FOLDER = re.compile(r"""\$\(dirname "?\$\{?(0|BASH_SOURCE)[^)]*\)""")
_NAMED_SCRIPT = re.compile(r"(?<![\w./-])(?:[\w./-]*\w\.(?:ba)?sh\b|(?:\./)?(?:scripts?|ci|tools)/[\w./-]*\w)")
_MAKE_VARIABLE = re.compile(r"(?<!\$)\$[({](\w+)[)}](/?)")
_RULE = re.compile(
    r"^([^\s#=:][^=:\n]*)::?(?!=)([^\n;]*);?(.*(?:\n(?:\t.*|#.*|(?:ifn?(?:eq|def)|else|endif).*|))*)", re.M
)


def is_test_file(path: str) -> bool:
    """Also true of the data and the helpers that tests need."""
    return findings.is_test_file(path) or bool(_WITH_THE_TESTS.search(path))


def _may_run_tests(path: str) -> bool:
    return not is_test_file(path) or bool(_RUNS_THE_TESTS.search(path))


@dataclass
class Reach:
    """What a command calls."""

    files: set[str] = field(default_factory=set[str])
    """Makefiles and script files, but no file that holds tests."""
    package_scripts: set[tuple[str, str]] = field(default_factory=set[tuple[str, str]])
    """Each as its package.json and its name."""
    words: set[str] = field(default_factory=set[str])
    """Any path that is named on the way."""
    chained: bool = False
    """One of them goes on to another command only if the one before has passed."""


def reach(command: str, folder: str, read: Read, tracked: Tracked) -> Reach:
    found = Reach()
    _Follower(found, read, tracked).script(command, folder)
    return found


def json_table(text: str | None) -> dict[str, Any]:
    try:
        return table(json.loads(text or "{}"))
    except ValueError:
        return {}


def package_scripts(text: str | None) -> dict[str, str]:
    return {name: str(each) for name, each in table(json_table(text), "scripts").items()}


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _option(words: list[str], *names: str) -> str:
    values = [value for name, value in pairwise(words) if name in names]
    values += [word.partition("=")[2] for word in words if word.partition("=")[0] in names and "=" in word]
    return values[0] if values else ""


def _known_end(word: str) -> str:
    """What follows the last computed folder of a path."""
    return re.sub(r"^(.*\*(/|$))?(\.\.?(/|$))*", "", word)


class _Follower:
    def __init__(self, found: Reach, read: Read, tracked: Tracked) -> None:
        self._found = found
        self._read = read
        self._tracked = cache(tracked)
        self._variables: dict[str, str] = {}
        self._targets: set[tuple[str, str]] = set()

    def script(self, text: str, folder: str) -> None:
        text = re.sub(r"^[ \t]*#.*", "", text, flags=re.M)
        # What a command prints is not known, so it is as good as a variable that has no value.
        while inner := _SUBSTITUTION.findall(text):
            text = "\n".join([_SUBSTITUTION.sub("${_}", text), *map("".join, inner)])
        for written in shell.simple_commands(text):
            words = [self._expanded(word) for word in written]
            if written[0].startswith("$"):  # a variable may hold a whole command
                words[:1] = words[0].split() or ["*"]
            if words[0] == "for" and words[3:]:
                self._variables[words[1]] = "*" if words[4:] else words[3]
                self._named_scripts(" ".join(words[3:]), folder)
            self._found.words.update(_join(folder, word.rpartition("=")[2]) for word in words)
            while words and _WRAPPER.fullmatch(words[0]):
                words = words[1:]
            if words[:1] == ["cd"] and words[1:]:
                folder = _join(".", _known_end(words[1])) if "*" in words[1] else _join(folder, words[1])
            elif words:
                self._call(words[0], words[1:], folder)

    def _expanded(self, word: str) -> str:
        """The word with the values of its variables, and with `*` for each one that is not known."""
        word = _VARIABLE.sub(lambda use: self._value(use[1] or use[2] or ""), word)
        if assigned := re.fullmatch(r"(\w+)=(.*)", word):
            self._variables[assigned[1]] = assigned[2][:_LONGEST_VALUE]
        return word

    def _value(self, name: str) -> str:
        return self._variables.get(name, name.lower() if _INTERPRETER.fullmatch(name.lower()) else "*")

    def _inner_script(self, text: str, folder: str) -> None:
        self._found.chained |= len(shell.working_commands(text)) > 1
        self.script(text, folder)

    def _call(self, program: str, arguments: list[str], folder: str) -> None:
        name = posixpath.basename(program)
        plain = [word for word in arguments if not word.startswith("-")]
        if name in _PACKAGE_MANAGERS:
            self._package(plain, _join(folder, _option(arguments, "--prefix", "-C", "--dir", "--cwd")))
        elif name in ("make", "gmake"):
            self._make(arguments, _join(folder, _option(arguments, "-C", "--directory")))
        elif name in _SHELLS and "-c" in arguments:
            self._inner_script(_option(arguments, "-c"), folder)
        elif name in _SHELLS and plain:
            self._file(plain[0], folder, is_shell=True)
        elif _INTERPRETER.fullmatch(name):
            for word in plain[:1] if "-m" not in arguments else ():
                self._file(word, folder, is_shell=False)
        elif "/" in program:
            self._file(program, folder, is_shell=False)

    def _file(self, word: str, folder: str, *, is_shell: bool) -> None:
        path = _join(folder, word)
        if "*" not in path:
            self._follow(path, folder, is_shell=is_shell)
        elif re.search(r"\w", word):
            # A computed path may begin anywhere, and a loop over the files of tests makes none of them the check's.
            pattern = "*/" + (_known_end(word) or word.lstrip("*./"))
            for each in [each for each in self._tracked() if fnmatchcase(f"/{each}", pattern) and _may_run_tests(each)]:
                self._follow(each, folder, is_shell=is_shell)

    def _follow(self, path: str, folder: str, *, is_shell: bool) -> None:
        if path in self._found.files or (text := self._read(path)) is None:
            return
        if is_shell or path.endswith(".sh") or re.match(r"#!.*sh\b", text):
            self._found.files.add(path)
            stops = re.search(r"^(set +-\w*e|set +-o +errexit|#!.* -\w*e)|&&|\|\| *exit", text, re.M)
            self._found.chained |= bool(stops) and len(shell.working_commands(text)) > 1
            # A script often names another by its own folder.
            own_folder = posixpath.relpath(f"/{posixpath.dirname(path)}", f"/{folder}")
            self.script(_OWN_FOLDER.sub(lambda _: own_folder, text), folder)
        elif _may_run_tests(path):
            self._found.files.add(path)
            self._named_scripts(text, folder)

    def _named_scripts(self, text: str, folder: str) -> None:
        """For text that cannot be followed, such as a program in another language."""
        for named in _NAMED_SCRIPT.findall(text):
            self._file(f"*/{named}", folder, is_shell=False)

    def _package(self, words: list[str], folder: str) -> None:
        file = _join(folder, "package.json")
        scripts = package_scripts(self._read(file))
        patterns = ["test" if word == "t" else word.removeprefix("npm:") for word in words if word != "*"]
        for name in [name for name in scripts if any(fnmatchcase(name, pattern) for pattern in patterns)]:
            self._found.chained |= f"post{name}" in scripts
            for step in (f"pre{name}", name, f"post{name}"):
                if (file, step) not in self._found.package_scripts:
                    self._found.package_scripts.add((file, step))
                    self._inner_script(scripts.get(step, ""), folder)

    def _make(self, arguments: list[str], folder: str) -> None:
        named = _option(arguments, "-f", "--file")
        files = [_join(folder, name) for name in ([named] if named else MAKEFILES)]
        text = next(filter(None, map(self._read, files)), "")
        included = [
            _join(folder, name) for line in re.findall(r"^-?include +(.*)", text, re.M) for name in line.split()
        ]
        self._found.files.update(files, included)
        text = "\n".join([text, *filter(None, map(self._read, included))]).replace("\\\n", " ")
        variables = dict(re.findall(r"^(?:export +)?(\w+) *[:?]*= *(.*)", text, re.M)) | {"MAKE": "make", "CURDIR": "."}
        for _ in range(2):
            text = _MAKE_VARIABLE.sub(lambda use: variables.get(use[1], "*" if use[2] else "") + use[2], text)
        rules = [(targets.split(), needs.split(), recipe) for targets, needs, recipe in _RULE.findall(text)]
        known = [target for targets, _, _ in rules for target in targets if not target.startswith(".")]
        goals = [word for word in arguments if word in known] or known[:1]
        recipes = "\n".join(self._recipes(goals, rules, folder))
        self._inner_script(re.sub(r"^\s*[@+-]+", "", recipes, flags=re.M).replace("$$", "$"), folder)

    def _recipes(self, goals: list[str], rules: list[tuple[list[str], list[str], str]], folder: str) -> Iterator[str]:
        for goal in goals:
            if (folder, goal) not in self._targets:
                self._targets.add((folder, goal))
                for _, needs, recipe in [rule for rule in rules if goal in rule[0]]:
                    yield from self._recipes(needs, rules, folder)
                    yield recipe
