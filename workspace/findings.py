"""Reads a change for conflict markers, secrets, protected files and what a reviewer should know."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..bus.work import Change
from ..config import SETTINGS_FILE
from ..text import printable, secret_values
from .git import Delta, Git, encode, listing, read_deltas
from .tooling import Tooling

_PATCH = ("diff-tree", "-r", "-M", "-z", "--raw", "-p", "-U0", "--no-prefix", "--ignore-submodules=none")
_MOST_BINARY_BYTES = 1_000_000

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
_TEST = re.compile(r"(^|/)(tests?|specs?|__tests__)/|(^|/)test_[^/]*$|[._-](test|spec)s?\.\w+$|(^|/)\w+Tests?\.\w+$")
_TEST_CASE = re.compile(r"""^\s*(?:(?:async )?def (test\w*)|func (Test\w+)|(?:it|test)\(\s*["'`](.+?)["'`])""", re.M)
_CHECK_FILE = re.compile(
    r"(^|/)(conftest\.py|pytest\.ini|tox\.ini|noxfile\.py|(jest|vitest|playwright)\.config\.\w+|\.mocharc\.\w+)$"
)
_CHECK_LINES = {
    "package.json": r'"(pre|post)?test[\w:-]*"\s*:',
    "pyproject.toml": r"tool\.pytest|addopts|testpaths|norecursedirs|python_files|fail_under",
    "setup.cfg": r"tool:pytest|addopts|testpaths|norecursedirs|python_files",
}


@dataclass(frozen=True)
class Lines:
    added: str = ""
    removed: str = ""


class Findings:
    """What `tree` changes in `base`."""

    def __init__(self, git: Git, base: str, tree: str) -> None:
        self._git, self.base, self.tree = git, base, tree
        self.deltas, self._patch = read_deltas(git(*_PATCH, base, tree))

    def change(self, commit: str, tooling: Tooling, check: str, conflicts: Sequence[str]) -> Change:
        lines = self._lines()
        files = sorted({path for delta in self.deltas for path in (delta.old_path, delta.path)})
        return Change(
            base=self.base,
            commit=commit,
            tree=self.tree,
            files=tuple(map(printable, files)),
            markers=tuple(printable(p) for p in lines if printable(p) in conflicts and _has_markers(p, lines[p].added)),
            secrets=tuple(map(printable, dict.fromkeys(self._secrets(lines, tooling)))),
            protected=tuple(printable(path) for path in files if _PROTECTED.search(path)),
            warnings=tuple(map(printable, _warnings(self.deltas, lines, check))),
        )

    def _lines(self) -> dict[str, Lines]:
        lines = dict(_read_patch(self._patch))
        # A NUL byte or a `-diff` attribute would otherwise hide a key.
        unread = [d for d in self.deltas if d.path not in lines and d.new_mode[:3] == "100" and d.new_id != d.old_id]
        if unread and "\nBinary files " in self._patch:
            sizes = self._git("cat-file", "--batch-check=%(objectsize)", stdin="".join(f"{d.new_id}\n" for d in unread))
            small = [d.path for d, size in zip(unread, sizes.split(), strict=True) if int(size) <= _MOST_BINARY_BYTES]
            for start in range(0, len(small), 100):
                paths = small[start : start + 100]
                output = self._git("--literal-pathspecs", *_PATCH, "--text", self.base, self.tree, "--", *paths)
                lines.update(_read_patch(read_deltas(output)[1]))
        return lines

    def _secrets(self, lines: Mapping[str, Lines], tooling: Tooling) -> Iterator[str]:
        values = dict.fromkeys(filter(None, tooling.secrets), "a secret from the environment")
        for name, content in tooling.copies.items():
            values |= dict.fromkeys(_secret_values(content), f"a secret value from {name}")
        for path, text in lines.items():
            shaped = [(hit, what) for what, shape in _SHAPES.items() for hit in re.findall(shape, text.added)]
            # A placeholder such as ghp_xxxx… has the shape of a token and too few different letters.
            hits = [(hit, what) for hit, what in shaped if len(set(hit[-20:])) > 6]
            for hit, what in [*hits, *(pair for pair in values.items() if pair[0] in text.added)]:
                if not self._in_base(hit.rpartition("\n")[2]):
                    yield f"{path} adds {what}."

    def _in_base(self, text: str) -> bool:
        """What is committed already, such as a sample password or a test key, is not this change's to answer for."""
        return self._git.attempt("grep", "-q", "-F", "-f", "-", self.base, "--", stdin=text).code == 0


def _read_patch(patch: str) -> Iterator[tuple[str, Lines]]:
    for section in patch.split("\ndiff --git "):
        header, _, hunks = section.partition("\n@@ ")
        if name := re.search(r"^\+\+\+ (?!/dev/null$)(.*?)\t?$", header, re.M):
            path = name[1]
            if path.startswith('"'):
                unescaped = codecs.decode(encode(path[1:-1]), "unicode_escape")
                path = unescaped.encode("latin-1").decode(errors="surrogateescape")
            added, removed = ("\n".join(re.findall(rf"\n{sign}(.*)", hunks)) for sign in (r"\+", "-"))
            yield path, Lines(added, removed)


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


def _warnings(deltas: Sequence[Delta], lines: Mapping[str, Lines], check: str) -> Iterator[str]:
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", check)}
    if "make" in words:
        words |= {"Makefile", "makefile", "GNUmakefile"}
    cases_added = {"".join(case) for text in lines.values() for case in _TEST_CASE.findall(text.added)}
    for delta in deltas:
        path, text = delta.old_path, lines.get(delta.path, Lines())
        setting = _CHECK_LINES.get(PurePosixPath(path).name)
        if _TEST.search(path) and (delta.status == "D" or not _TEST.search(delta.path)):
            yield f"The test file {path} is deleted."
        elif path in words or _CHECK_FILE.search(path) or (setting and re.search(setting, text.added + text.removed)):
            yield f"{path} is part of the check, and is {'new' if delta.status == 'A' else 'changed'}."
        elif gone := sorted({"".join(case) for case in _TEST_CASE.findall(text.removed)} - cases_added):
            yield f"Tests are deleted from {path}: {listing(gone)}."
        if delta.new_mode == "160000":
            yield f"The submodule {path} points at another commit, which must exist in its own remote."


def copied_secrets(copies: Mapping[str, bytes]) -> tuple[str, ...]:
    return tuple(value for content in copies.values() for value in _secret_values(content))
