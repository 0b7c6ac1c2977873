"""Runs the set-up and the checks on the user's last commit, in a private copy, and says what a run would meet."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from ..backends.doctor import Finding
from ..bus.checks import CheckResult
from ..checks.judging import judge
from ..checks.memory import Memory
from ..config import Settings
from ..detection import Recipe
from ..places import Places
from ..processes import Cancel
from ..rules.queue import check_job
from ..rules.uncopied import pointer_to_copy
from ..text import clip, secret_values
from ..workspace.checkout import read_copies
from ..workspace.git import Git, listing
from ..workspace.needs import uncopied_files
from ..workspace.tooling import Tooling
from .preview import preview_pool

MOST_OUTPUT = 2_000


def try_check(places: Places, settings: Settings, recipe: Recipe, env: Mapping[str, str]) -> Iterator[Finding]:
    commit, tree = Git(places.root, env, "quiet").resolve("HEAD", "HEAD^{tree}")
    if not (commit and tree):
        yield Finding("result", True, "there is no commit to check yet")
        return
    result = _check(places, settings, env, commit, tree)
    yield _account(result)
    if pointer := pointer_to_copy(uncopied_files(places.root, recipe, settings, env), result):
        yield Finding("copy", False, pointer)


def _check(places: Places, settings: Settings, env: Mapping[str, str], commit: str, tree: str) -> CheckResult:
    tooling = Tooling.of(settings, read_copies(places.root, settings.copy_files), env, secret_values(env))
    id = os.urandom(4).hex()
    job = check_job(id, f"doctor-{id}", "", commit, tree, "base", commit, commit)
    pool = preview_pool(places)
    try:
        worktree = pool.claim(job.seat, "", commit, env)
        worktree.begin(job.id, commit, env, writes=False)
        if not (ready := worktree.set_up(tooling)).passed:
            return ready.but(cause="setup")
        with TemporaryDirectory() as nothing_known:
            return judge(job, worktree, tooling, Memory(Path(nothing_known)), Cancel())
    finally:
        pool.clean(env, only=job.seat, save=False)


def _account(result: CheckResult) -> Finding:
    output = clip(result.output.strip(), MOST_OUTPUT)
    if result.cause == "setup":
        return Finding("result", False, f"the set-up `{result.command}` fails, so a run would wait", output)
    if result.cause == "missing":
        return Finding("result", False, "the check names a program that is missing, so a run would wait", output)
    if not result.command:
        return Finding("result", True, "the set-up works; no test was found, so work would land unchecked")
    if not result.passed:
        failing = " and ".join(f"`{command}`" for command in result.unjudged)
        meaning = "fails, and not only in named tests, so work would land only if it mends that or you accept it"
        return Finding("result", True, f"{failing} {meaning}", output)
    detail = f"the check passes in {result.seconds:.0f} s"
    if result.excused:
        detail += f", but for these tests, which a run would excuse: {listing(result.excused)}"
    if result.flaky:
        detail += f"; these failed, and passed when run again: {listing(result.flaky)}"
    return Finding("result", True, detail)
