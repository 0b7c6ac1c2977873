"""Reads a change for conflict markers, secrets, protected files and what a reviewer should know."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO

from ..bus.work import Change
from ..config import SETTINGS_FILE
from ..detection import MAKEFILES
from ..text import holds_stock_password, printable, secret_values
from .entries import SUBMODULE
from .git import Delta, Git, listing, read_deltas, unquoted
from .tooling import Tooling

_PATCH = ("diff-tree", "-r", "-M", "-z", "--raw", "-p", "-U0", "-D", "--no-prefix", "--ignore-submodules=none")
_BIG_FILES = "core.bigFileThreshold=32m"
_MOST_BINARY_BYTES = 1_000_000
_PIECE = 1 << 20
_OVERLAP = 16_000
_MOST_SECRETS = 1000

_PROTECTED = re.compile(
    rf"^({re.escape(SETTINGS_FILE)}|\.callboard(/.*)?)$"
    r"|(^|/)(\.claude(/settings[^/]*\.json|/hooks/.*)?|\.mcp\.json|\.(codex|gemini|opencode)(/.*)?|opencode\.jsonc?)$",
    re.I,
)
_SHAPES = {
    # The header alone is in any code that handles keys, so a body must follow it.
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----[\s\S]{0,200}?[A-Za-z0-9+/]{20,}",
    "an AWS access key": r"A[KS]IA(?![A-Z0-9]{9}EXAMPLE)[A-Z0-9]{16}\b",
    "a GitHub token": r"g(?:h[pousr]_[A-Za-z0-9]{36,}|ithub_pat_\w{50,})",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "a Slack token": r"xox[abprs]-\d{8,}-[\w-]{10,}",
    "a Stripe key": r"k_live_[A-Za-z0-9]{20,}",
    "a Google API key": r"AIza[\w-]{35}",
    "an npm token": r"npm_[A-Za-z0-9]{36}",
    "a PyPI token": r"pypi-AgEI[\w-]{50,}",
    "a model provider's API key": r"sk-(?<!\wsk-)(?:(?:ant|proj|svcacct|or)-[\w-]{32,}|[A-Za-z0-9]{40,})",
}
_ASSIGNMENT = re.compile(r"""^\W*(?:export\s+)?([\w.:/-]+?)["']?\s*[=:]\s*(?:"(.*?)"|'(.*?)'|(?!/)(\S+))""", re.M)
TEST_FILE = r"(^|/)(tests?|specs?|__tests__)/|(^|/)test_[^/]*$|[._-](test|spec)s?\.\w+$|(^|/)\w+Tests?\.\w+$"
_TEST_CASE = re.compile(r"""^[ \t]*(?:(?:async )?def (test\w*)|func (Test\w+)|(?:it|test)\(\s*["'`](.+?)["'`])""", re.M)
_CHECK_FILE = re.compile(
    r"(^|/)(conftest\.py|pytest\.ini|tox\.ini|noxfile\.py|(jest|vitest|playwright)\.config\.\w+|\.mocharc\.\w+)$"
)
_CHECK_LINES = {
    "package.json": r'"(pre|post)?test[\w:-]*"\s*:',
    "pyproject.toml": r"tool\.pytest|addopts|testpaths|norecursedirs|python_files|fail_under",
    "setup.cfg": r"tool:pytest|addopts|testpaths|norecursedirs|python_files",
}


def tokens_in(text: str) -> list[str]:
    """Whatever has the shape of a key or a token."""
    return [hit for shape in _SHAPES.values() for hit in re.findall(shape, text)]


@dataclass(frozen=True)
class Lines:
    """A piece of one file's patch."""

    path: str
    added: str
    removed: str


@dataclass
class _Seen:
    """What is kept of one file's patch."""

    secrets: dict[str, str] = field(default_factory=dict[str, str])
    """What each is, by its text."""
    markers: bool = False
    check_setting: bool = False
    cases_added: set[str] = field(default_factory=set[str])
    cases_removed: set[str] = field(default_factory=set[str])

    def read(self, lines: Lines, values: Mapping[str, str]) -> None:
        if len(self.secrets) < _MOST_SECRETS:
            shaped = ((hit, what) for what, shape in _SHAPES.items() for hit in re.findall(shape, lines.added))
            # A placeholder such as ghp_xxxx… has the shape of a token and too few different letters.
            self.secrets |= {hit: what for hit, what in shaped if len(set(hit[-20:])) > 6}
        self.secrets |= {value: what for value, what in values.items() if value in lines.added}
        self.markers |= _has_markers(lines.path, lines.added)
        if setting := _CHECK_LINES.get(PurePosixPath(lines.path).name):
            self.check_setting |= bool(re.search(setting, lines.added + lines.removed))
        self.cases_added.update(map("".join, _TEST_CASE.findall(lines.added)))
        self.cases_removed.update(map("".join, _TEST_CASE.findall(lines.removed)))


class Findings:
    """What `tree` changes in `base`. The patch is read in pieces, so its size costs no memory."""

    def __init__(self, git: Git, base: str, tree: str) -> None:
        self._git = git
        self.base = base
        self.tree = tree

    def change(self, commit: str, tooling: Tooling, check: str, conflicts: Sequence[str]) -> Change:
        deltas, seen = self._read(_known_secrets(tooling))
        files = sorted({path for delta in deltas for path in (delta.old_path, delta.path)})
        return Change(
            base=self.base,
            commit=commit,
            tree=self.tree,
            files=tuple(map(printable, files)),
            markers=tuple(printable(path) for path in seen if seen[path].markers and printable(path) in conflicts),
            secrets=tuple(map(printable, self._secrets(seen))),
            protected=tuple(printable(path) for path in files if _PROTECTED.search(path)),
            warnings=tuple(map(printable, _warnings(deltas, seen, check))),
        )

    def _read(self, values: Mapping[str, str]) -> tuple[list[Delta], dict[str, _Seen]]:
        seen: defaultdict[str, _Seen] = defaultdict(_Seen)

        def read(*options: str) -> list[Delta]:
            with tempfile.TemporaryFile() as patch:
                self._git.write_to(patch, "-c", _BIG_FILES, "--literal-pathspecs", *_PATCH, *options)
                deltas = _read_listing(patch)
                for lines in _read_patch(patch):
                    seen[lines.path].read(lines, values)
            return deltas

        deltas = read(self.base, self.tree)
        # A NUL byte or a `-diff` attribute would otherwise hide a key.
        unread = [d for d in deltas if d.path not in seen and d.new_mode[:3] == "100" and d.new_id != d.old_id]
        if unread:
            sizes = self._git("cat-file", "--batch-check=%(objectsize)", stdin="".join(f"{d.new_id}\n" for d in unread))
            pairs = zip(unread, map(int, sizes.split()), strict=True)
            small = [delta.path for delta, size in pairs if 0 < size <= _MOST_BINARY_BYTES]
            for start in range(0, len(small), 100):
                read("--text", self.base, self.tree, "--", *small[start : start + 100])
        return deltas, seen

    def _secrets(self, seen: Mapping[str, _Seen]) -> Iterator[str]:
        for path, found in seen.items():
            for what in dict.fromkeys(found.secrets.values()):
                hits = (hit for hit, kind in found.secrets.items() if kind == what)
                if not all(self._in_base(hit.rpartition("\n")[2]) for hit in hits):
                    yield f"{path} adds {what}."

    def _in_base(self, text: str) -> bool:
        """What is committed already, such as a sample password or a test key, is not this change's to answer for."""
        return self._git.attempt("grep", "-q", "-F", "-f", "-", self.base, "--", stdin=text).code == 0


def _known_secrets(tooling: Tooling) -> dict[str, str]:
    values = dict.fromkeys(filter(None, tooling.secrets), "a secret from the environment")
    for name, content in tooling.copies.items():
        values |= dict.fromkeys(_secret_values(content), f"a secret value from {name}")
    return {value: what for value, what in values.items() if not holds_stock_password(value)}


def _read_listing(patch: IO[bytes]) -> list[Delta]:
    """Reads the list of files that comes first, and leaves `patch` at what follows it."""
    listed = bytearray()
    while chunk := patch.read(_PIECE):
        listed += chunk
        if (end := listed.find(b"\0\0", max(0, len(listed) - len(chunk) - 1))) >= 0:
            del listed[end + 1 :]
            patch.seek(end + 2)
            break
    return read_deltas(listed.decode(errors="surrogateescape"))[0]


def _read_patch(patch: IO[bytes]) -> Iterator[Lines]:
    path = None
    in_header = False
    hunks = bytearray()
    while line := patch.readline(_PIECE):
        if line.startswith(b"diff --git ") and (not hunks or hunks.endswith(b"\n")):
            if path:
                yield _lines(path, hunks)
            path = None
            in_header = True
            hunks.clear()
        elif in_header:
            in_header = not line.startswith(b"@@ ")
            if line.startswith(b"+++ ") and line != b"+++ /dev/null\n":
                path = unquoted(line[4:].decode(errors="surrogateescape").removesuffix("\n").removesuffix("\t"))
        else:
            hunks += line
            if len(hunks) > _PIECE:
                if path:
                    yield _lines(path, hunks)
                # The next piece begins with the end of this one, under its sign, so that no secret is cut in two.
                sign = hunks.rfind(b"\n", 0, -_OVERLAP) + 1
                hunks = hunks[sign : sign + 1] + hunks[max(sign + 1, len(hunks) - _OVERLAP) :]
    if path:
        yield _lines(path, hunks)


def _lines(path: str, hunks: bytearray) -> Lines:
    text = hunks.decode(errors="surrogateescape")
    added, removed = ("\n".join(re.findall(rf"^{sign}(.*)", text, re.M)) for sign in (r"\+", "-"))
    return Lines(path, added, removed)


def _has_markers(path: str, added: str) -> bool:
    # In prose, a line of equals signs underlines a heading.
    middle = "" if path.lower().endswith((".md", ".rst", ".adoc", ".markdown")) else r"|={7}\r?$"
    return bool(re.search(rf"^(?:(?:<{{7,}}|>{{7,}}|\|{{7}})(?: |\r?$){middle})", added, re.M))


def _secret_values(content: bytes) -> Iterator[str]:
    text = content.decode("utf-8-sig", errors="replace")
    if len(words := text.split()) == 1 and re.fullmatch(r"[\w+/.-]{16,}=*", words[0]):
        yield words[0]
    for line in text.splitlines():
        yield from secret_values({"": line})
    for name, *values in _ASSIGNMENT.findall(text):
        yield from secret_values({name: "".join(values)})


def _warnings(deltas: Sequence[Delta], seen: Mapping[str, _Seen], check: str) -> Iterator[str]:
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", check)}
    if "make" in words:
        words |= set(MAKEFILES)
    cases_added = {case for found in seen.values() for case in found.cases_added}
    for delta in deltas:
        path = delta.old_path
        found = seen.get(delta.path, _Seen())
        if is_test_file(path) and (delta.status == "D" or not is_test_file(delta.path)):
            yield f"The test file {path} is deleted."
        elif path in words or _CHECK_FILE.search(path) or found.check_setting:
            yield f"{path} is part of the check, and is {'new' if delta.status == 'A' else 'changed'}."
        elif gone := sorted(found.cases_removed - cases_added):
            yield f"Tests are deleted from {path}: {listing(gone)}."
        if delta.new_mode == SUBMODULE:
            yield f"The submodule {path} points at another commit."


def is_test_file(path: str) -> bool:
    return bool(re.search(TEST_FILE, path))


def secrets_of(tooling: Tooling) -> tuple[str, ...]:
    """Those of the user's variables, and those in the files that `copy` names."""
    return *tooling.secrets, *(value for content in tooling.copies.values() for value in _secret_values(content))
