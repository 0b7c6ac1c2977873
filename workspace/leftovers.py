"""Tells what tools leave behind from what an agent may have written."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath

from . import records

ATTACHMENTS = ".callboard-attachments"

_CACHES = re.compile(
    r"__pycache__|\.pytest_cache|\.mypy_cache|\.ruff_cache|\.eslintcache|\.DS_Store|.+\.(py[co]|tsbuildinfo)"
    r"|\.coverage(\..+\.\d+\.\w+)?"
)
_INSTALLED = re.compile(r"node_modules|\.venv|\.tox|\.nox|\.hatch|\.eggs|.+\.egg-info|__pypackages__|\.m2-installed")
_MADE_BY_TOOLS = re.compile(
    r"htmlcov|\.hypothesis|\.nyc_output|\.next|\.nuxt|\.svelte-kit|\.turbo|\.parcel-cache|\.gradle|\.terraform"
    r"|nohup\.out|core\.\d+|(npm|yarn|pnpm)-(debug|error)\.log.*|\..+\.sw[op]|.+\.(o|class|pid)"
)
_SAMPLES = {"fixtures", "fixture", "__fixtures__", "testdata", "test-data", "test_data"}
_WARM = (".mypy_cache", ".gradle")

_OUTPUT_FOLDERS = {"build", "dist", "out", "target", "obj", "coverage", "site", "_build", "test-results", "vendor"}
_PROJECT_FILES = ("package.json", "pyproject.toml", "setup.py", "pom.xml", "build.gradle", "build.gradle.kts")
_NEVER_GENERATED = re.compile(r"(Dockerfile|Makefile).*|.+\.(sh|tsx?|jsx|vue|svelte|go|rs|scss|ya?ml|toml|tf)")
_CODE = re.compile(
    r".+\.(py|pyi|[cm]?js|[cm]ts|css|java|kts?|scala|swift|c|cc|cpp|h|hpp|cs|rb|php|exs?|lua|dart|sql|proto|graphql|r)"
)
_DATA = re.compile(r".+\.(json|xml|html|md|rst|txt|csv|ini|cfg|conf|properties|svg|j2|example)")
_GENERATED = re.compile(r"(^|/)\.(?!github/)|[.-]lock\.|\.(d\.ts|min\.\w+)$|(^|/)_version\.py$")
_REPORT = re.compile(r"report|junit|coverage|lcov|result|timing|profile", re.I)
_MOST_REMEMBERED = 5000
_MOST_DIGESTED_BYTES = 100_000


def is_cache(place: Path) -> bool:
    """Whether a tool makes it again by itself from the sources, so that nobody will miss it."""
    if _CACHES.fullmatch(place.name) or place.name == ATTACHMENTS:
        return True
    return os.path.isfile(place / "CACHEDIR.TAG") and not os.path.isfile(place / "pyvenv.cfg")


def is_warm(place: Path) -> bool:
    """Whether it is a cache that notices by itself when its sources change."""
    return place.name in _WARM or (place.name == "target" and os.path.isfile(place / "CACHEDIR.TAG"))


def is_installed(root: Path, path: str) -> bool:
    """Whether it is a folder of installed packages."""
    if any(os.path.lexists(root / path / marker) for marker in ("pyvenv.cfg", "conda-meta")):
        return not _is_sample(path)
    return bool(_INSTALLED.fullmatch(path.rpartition("/")[2])) and not _is_sample(path)


def is_made_by_tools(path: str) -> bool:
    return bool(_MADE_BY_TOOLS.fullmatch(path.rpartition("/")[2])) and not _is_sample(path)


def _is_sample(path: str) -> bool:
    return not _SAMPLES.isdisjoint(path.split("/"))


def is_log(path: str) -> bool:
    return bool(re.search(r"\.(log|out|tmp)(\.\d+)?$", path))


def looks_like_code(root: Path, path: str) -> bool:
    name = path.rpartition("/")[2]
    if _GENERATED.search(path):
        return False
    return bool(_NEVER_GENERATED.fullmatch(name) or (_CODE.fullmatch(name) and not is_output(root, path)))


def looks_written(root: Path, path: str) -> bool:
    """Whether it is of a kind that people write, in a place where they write."""
    is_data = _DATA.fullmatch(path) and not _GENERATED.search(path) and not is_output(root, path)
    return bool(is_data) or looks_like_code(root, path)


def is_output(root: Path, path: str) -> bool:
    file = root / path
    if any(os.path.lexists(twin) for twin in (f"{file}.map", file.with_suffix(".d.ts"))):
        return True
    # Deeper in the sources, `build` is as likely to be the name of a module.
    return any(
        folder.name in _OUTPUT_FOLDERS
        and (len(folder.parts) == 1 or any((root / folder.parent / name).exists() for name in _PROJECT_FILES))
        for folder in PurePosixPath(path).parents
    )


def is_report(path: str) -> bool:
    return is_log(path) or bool(_REPORT.search(path))


def content_of(file: Path) -> str:
    """A digest of a small file, and the size of a large one."""
    facts = file.lstat()
    if facts.st_size > _MOST_DIGESTED_BYTES or not stat.S_ISREG(facts.st_mode):
        return str(facts.st_size)
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16]


@dataclass
class _Written:
    by_path: dict[str, str] = field(default_factory=dict[str, str])


class CheckOutputs:
    """The very files that checks wrote most recently. It holds no folder, so it says nothing of any other file."""

    def __init__(self, file: Path) -> None:
        self._file = file

    def contents(self) -> dict[str, str]:
        return records.load(self._file, _Written).by_path

    def add(self, root: Path, paths: Iterable[str]) -> None:
        written: dict[str, str] = {}
        for path in islice(paths, _MOST_REMEMBERED):
            with suppress(OSError):
                written[path] = content_of(root / path)
        if written:
            with records.exclusive(self._file.parent):
                older = [each for each in self.contents().items() if each[0] not in written]
                records.store(self._file, _Written(dict([*older, *written.items()][-_MOST_REMEMBERED:])))
