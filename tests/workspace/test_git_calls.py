"""A model waits for each git call that comes between two turns, so none asks what is known."""

import shutil

from support.checking import run_check


def test_a_check_and_the_review_after_it_list_their_commit_once(repo):
    log = repo.folder / "calls"
    repo.write({"git": f'#!/bin/sh\necho "$*" >> {log}\nexec {shutil.which("git")} "$@"\n'}, repo.folder / "logging")
    (repo.folder / "logging/git").chmod(0o755)
    repo.env["PATH"] = f"{repo.folder}/logging:{repo.env['PATH']}"
    tooling = repo.tooling(setup="mkdir node_modules", check="test -d node_modules")
    commit = repo.change({"new.txt": str(repo.folder)}, tooling=tooling).commit
    author = repo.pool.claim("r1/dev", "dev", commit, repo.env)
    reviewer = repo.start(seat="r1/reviewer", tooling=tooling)
    reviewer.park(repo.env)
    log.unlink()

    author.begin("check", commit, repo.env, writes=False)
    assert run_check(author, tooling).passed
    reviewer.begin("review", commit, repo.env, writes=False)
    assert reviewer.set_up(tooling).passed
    calls = log.read_text()
    assert (calls.count(" ls-tree "), calls.count(" --stage"), calls.count(" --batch-check")) == (1, 0, 0)
