"""What a set-up depends on: first its commands and lock files, and then whatever else it was seen to read."""

import fnmatch
import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ..detection import MAKEFILES, MANIFESTS, Step
from .disk import lineage, under
from .entries import SUBMODULE
from .leftovers import is_installed
from .reads import GIT_INDEX, GIT_OBJECTS, Reads
from .tooling import Tooling

Tracked = Mapping[str, str]
"""The mode and the id of each tracked path."""

_NAMES = frozenset(MANIFESTS)
_PATTERNS = re.compile("|".join(fnmatch.translate(f"*/{name}") for name in MANIFESTS if re.search(r"[*?/\[]", name)))
_WORD = re.compile(r"[\w.@+-]+")
_LOCK_FILE = re.compile(r"[.-]lock\b|shrinkwrap|\.sum$")
_MOST_SCRIPT_BYTES = 100_000
_TOOL_SETTINGS = re.compile(r"\.\w+rc(\.\w+)?|\.env(\..+)?|.+\.config\.\w+|[jt]sconfig.*\.json|binding\.gyp")
_MODULE_ENDING = re.compile(r"\.([cm]?[jt]sx?|json|rb)$")
"""An import leaves it out. Python lists the folder instead of trying each name."""
_BUILDS = "<builds>"
"""Among a set-up's words, it says that it may look for names which no script spells out, as build tools do."""
_LINKS = ("120000", SUBMODULE)
_NOTES = re.compile(r"/(README[^/]*|\.git\w+)$")
_VERSION_FROM_GIT = re.compile(r"describe|versioneer|(tool\.)?(setuptools.scm|hatch.vcs|.+-(dynamic|git)-versioning)")
_NOT_FROM_SOURCES = re.compile(r"(^|/)(_version\.py|\.husky(/_)?)$")


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def setup_key(steps: Sequence[Step], tooling: Tooling, tracked: Tracked, root: Path) -> str:
    """The same for all worktrees beside `root` that would install the same packages with the same programs."""
    lines = [step.line for step in steps]
    words = {os.path.normpath(f"{s.folder}/{word}") for s in steps for word in re.findall(r"[\w./-]+", s.command)}
    if "make" in words:
        words.add("Makefile")
    manifests = [
        (path, facts)
        for path, facts in tracked.items()
        if path in words or path.rpartition("/")[2] in _NAMES or _PATTERNS.match(f"/{path}")
    ]
    # A test of whether a folder exists reads nothing.
    folders = folders_of(tracked)
    tested = sorted(word for word in words if os.path.relpath(os.path.realpath(root / word), root) in folders)
    found = (shutil.which(name, path=tooling.env.get("PATH")) for name in ("python3", "node", "ruby"))
    programs = [(os.path.realpath(program), os.path.getmtime(program)) for program in found if program]
    # Such as the value of NODE_ENV, or of any variable that the command names.
    named = {"NODE_ENV", *re.findall(r"\$\{?(\w+)", " ".join(lines))}
    variables = [(name, tooling.env.get(name)) for name in sorted(named)]
    copies = sorted(tooling.copies.items())
    return _digest((lines, tooling.teardown, copies, manifests, programs, variables, tested, str(root.parent)))


def fingerprint(
    tracked: Tracked, files: Collection[str], folders: Iterable[str], words: Iterable[str], outputs: Collection[str]
) -> str:
    """Changes with any of `files`, with anything directly in one of `folders`, and when an output's place is taken.

    It also changes when a path comes or goes that the set-up may have looked for.
    """
    folders = set(folders)
    places = set(outputs)
    all_folders = folders_of(tracked)
    looked_for = _looked_for(tracked, all_folders, files, folders, set(words))
    files = {*files, *outputs}
    taken = {folder for folder in all_folders if under(folder, places)}
    inside = folders | taken
    entries = [
        (path, facts)
        for path, facts in tracked.items()
        if path in files or path.rpartition("/")[0] in inside or facts.startswith(_LINKS)
    ]
    inner = sorted(each for each in all_folders if each.rpartition("/")[0] in folders)
    return _digest((entries, inner, looked_for, *_packages(tracked, all_folders, places)))


def _packages(tracked: Tracked, all_folders: Iterable[str], outputs: Iterable[str]) -> list[str]:
    """What setuptools may take for a top-level package or module. It installs those that it finds, or refuses to."""
    if not (homes := {path.rpartition("/")[0] for path in outputs if path.endswith(".egg-info")}):
        return []
    modules = (path for path in tracked if path.endswith(".py"))
    return sorted(path for path in (*all_folders, *modules) if path.rpartition("/")[0] in homes)


def reads_tags(words: Iterable[str]) -> bool:
    """Whether a set-up with these words takes the project's version from git."""
    return any(map(_VERSION_FROM_GIT.fullmatch, words))


def of_tags(refs: Mapping[str, str]) -> str:
    return _digest(sorted(each for each in refs.items() if each[0].startswith("refs/tags/")))


def concerns_the_install(installed_from: Tracked, tracked: Tracked, rebuild: Reads) -> bool:
    """Whether the whole set-up read a file that has changed since, and that the rebuild has not looked at."""
    folders = folders_of(tracked)

    def was_seen(path: str) -> bool:
        if path in tracked:
            return path in rebuild.files
        return next((place for place in lineage(path) if place in folders), "") in rebuild.listed

    return any(tracked.get(path) != facts and not was_seen(path) for path, facts in installed_from.items())


def may_leave_orphans(installed_from: Tracked, tracked: Tracked, *, built: bool) -> bool:
    """Whether a rebuild that writes nothing among the packages could still leave a generated file there.

    It could if that file's source is gone, or if the set-up has `built` nothing in any other place.
    """
    return not (built and installed_from.keys() <= tracked.keys())


def words_of(steps: Sequence[Step], root: Path, read: Collection[str], tracked: Tracked, *, built: bool) -> list[str]:
    """Of the commands, and of each file that was read and is a manifest, a build script or named in any of those.

    No system tells us of a look for a file that is not there, but whoever looks has to name it.
    """
    words = set(_WORD.findall(" ".join(step.line for step in steps)))
    if built:
        words.add(_BUILDS)
    unread = {path for path in read if tracked.get(path, "").startswith("100") and not _LOCK_FILE.search(path)}
    while scripts := [p for p in unread if _is_read_unnamed(p) or words.issuperset(p.split("/"))]:
        unread.difference_update(scripts)
        for path in scripts:
            words.update(path.split("/"))
            if not (root / path).is_symlink() and (root / path).is_file():
                with (root / path).open(errors="replace") as file:
                    words.update(_WORD.findall(file.read(_MOST_SCRIPT_BYTES)))
    return sorted(words)


def _is_read_unnamed(path: str) -> bool:
    """Whether it is a manifest or a build script, which a tool finds by itself."""
    name = path.rpartition("/")[2]
    return name in _NAMES or name in (*MAKEFILES, "CMakeLists.txt") or name.endswith(".cmake")


def _looked_for(
    tracked: Tracked, all_folders: Iterable[str], read: Collection[str], listed: Iterable[str], words: Collection[str]
) -> list[str]:
    """The files and folders whose mere presence may matter to the set-up."""
    built = _BUILDS in words
    if built and GIT_INDEX in read:
        return list(tracked)
    folders = {folder for folder in all_folders if all(part in words for part in folder.split("/"))}
    holders = {"", *folders}
    read_names = {path.rpartition("/")[2] for path in read}
    # A new module can hide one that was read, and a pattern can match in a folder that had no match.
    sources = {path.partition("/")[0] for path in (*read, *listed)} if built else set[str]()

    def may_matter(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if name in words and (built or folder in holders or name in read_names):
            return True
        if built and folder in holders and (_MODULE_ENDING.sub("", name) in words or _TOOL_SETTINGS.fullmatch(name)):
            return True
        return path.partition("/")[0] in sources

    return [*sorted(folders), *filter(may_matter, tracked)]


def folders_of(paths: Iterable[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths}
    return {"", *(folder for parent in parents for folder in lineage(parent))}


def builds(root: Path, outputs: Iterable[str], copies: Collection[str], tracked: Tracked) -> list[str]:
    """The outputs that may have been made from the project's own sources."""
    return [
        path
        for path in outputs
        if not (path in copies or is_installed(root, path) or _NOT_FROM_SOURCES.search(path))
        if not (path in tracked and path.rpartition("/")[2] in _NAMES)
    ]


def whole_folders(
    root: Path, reads: Reads, tracked: Tracked, outputs: Collection[str], words: Iterable[str], *, built: bool
) -> set[str]:
    """The folders in which any change, a new file too, may change what the set-up makes."""
    if not reads.complete and (built or _installs_own_code(root, outputs)):
        return folders_of(tracked)
    # Git can give it any file without opening that file. An install that takes its version from git wants only tags.
    if GIT_OBJECTS in reads.files and (built or not reads_tags(words)):
        return folders_of(tracked)
    if built:
        return reads.listed
    # Installers list folders just to find packages. One that read a folder's every file has copied it.
    sources = [path for path in tracked if not _NOTES.search(path)]
    skipped = {path.rpartition("/")[0] for path in sources if path not in reads.files}
    return reads.listed & ({path.rpartition("/")[0] for path in sources} - skipped - {""})


def _installs_own_code(root: Path, outputs: Iterable[str]) -> bool:
    """Whether a Python environment holds a copy of a local package, and not a pointer to it."""
    notes = (file for path in outputs for file in (root / path).glob("lib/*/site-packages/*/direct_url.json"))
    texts = (file.read_bytes() for file in notes if file.is_file())
    return any(b"file://" in text and b'"editable"' not in text for text in texts)
