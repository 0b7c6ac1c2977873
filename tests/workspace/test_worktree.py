import sys

import pytest

from callboard.processes import Cancel
from support.checking import run_check


def files(worktree):
    return {name for path in worktree.path.rglob("*") if ".git" not in (name := str(path.relative_to(worktree.path)))}


def test_an_agents_commits_renames_modes_links_and_binaries_are_one_commit(repo):
    change = repo.change(
        "git mv notes.txt moved.txt && git commit -qm mine && printf '\\0\\377' > logo.bin && chmod +x logo.bin"
        " && ln -s moved.txt link && echo x > ./--force && echo x > 'é *.txt' && echo x > a.local"
    )
    assert change.files == ("--force", "link", "logo.bin", "moved.txt", "notes.txt", "é *.txt")
    assert repo.git("rev-parse", f"{change.commit}^@") == change.base == repo.head()
    assert repo.git("ls-tree", change.commit, "logo.bin").startswith("100755")


def test_no_change_is_no_files(repo):
    assert repo.change("git commit -q --allow-empty -m nothing && touch notes.txt").files == ()


@pytest.mark.parametrize("name", ["r1/../x", "--force", "r1/a b~^:?*[\\.lock", "r1/" + "é" * 300, "r1/", "r1/a/b"])
def test_any_name_stays_a_name(repo, name):
    worktree = repo.start(seat=f"r1/{name}")
    worktree.snapshot(repo.head(), "r1/a", repo.tooling())
    commit = worktree.snapshot(repo.head(), name, repo.tooling()).commit
    assert commit in repo.git("for-each-ref", "refs/callboard/work") and repo.head(worktree.branch) == commit


@pytest.mark.parametrize("then", ["true", "git -C app add . && git -C app commit -qm x && git add app 2>/dev/null"])
def test_a_nested_repository_becomes_plain_files(repo, then):
    assert repo.change(f"git init -q app && echo x > app/main.py && {then}").files == ("app/main.py",)


@pytest.mark.parametrize(
    "mishap", ["rm -r .git", "rm -rf .git && git init -q", "git switch -q other", "git switch -qd"]
)
def test_work_is_found_and_no_other_branch_moves_whatever_the_agent_did_to_git(repo, mishap):
    repo.git("branch", "other")
    assert repo.change(f"{mishap} && echo x > a").files == ("a",) and repo.head("other") == repo.head()


def test_what_a_reader_wrote_or_left_half_done_is_discarded(repo):
    repo.sh("git switch -qc other && echo a > notes.txt && git commit -qam a && git switch -q main")
    other, base = repo.head("other"), repo.commit({"notes.txt": "b\n"})
    worktree = repo.start()
    worktree.begin("review", base, repo.env, writes=False)
    repo.sh("git switch -q other; git rebase main; mkdir empty; touch x x.local", worktree.path, check=False)
    worktree.begin("next", base, repo.env, writes=True)
    assert files(worktree) == {"notes.txt"} and repo.head("other") == other
    assert repo.git("status", cwd=worktree.path).endswith(f"{worktree.branch}\nnothing to commit, working tree clean")
    assert repo.git("for-each-ref", "refs/callboard") == ""


def test_a_displaced_job_is_saved_and_finds_its_files_again(repo):
    worktree = repo.start(job="first")
    repo.write({"half.txt": "x"}, worktree.path)
    assert files(repo.start(job="first")) == {"notes.txt", "half.txt"}
    assert files(repo.start(job="second")) == {"notes.txt"}
    assert "half.txt" in repo.tree(repo.git("for-each-ref", "--format=%(refname)", "refs/callboard/saved"))
    assert repo.start(job="first").snapshot(repo.head(), "r1/a", repo.tooling()).files == ("half.txt",)


def test_copies_come_before_set_up_and_are_never_committed(repo):
    tooling = repo.tooling(copies={"conf/.env": b"KEY=1\n"}, setup="echo READY=1 >> conf/.env", check="cat conf/.env")
    for _ in range(2):
        change, result = repo.judge("echo MINE=1 >> conf/.env; echo x > a; git add -Af; git commit -qm all", tooling)
        assert change.files == ("a",) and result.output == "KEY=1\nREADY=1\n"


def test_set_up_runs_again_only_when_what_it_depends_on_changes(repo):
    log = repo.folder / "log"
    repo.commit({"web/package.json": "{}", "ready.sh": f"echo >> '{log}'; mkdir -p tmp; echo x > made.local"})
    tooling = repo.tooling(setup="sh ready.sh", check="test -d tmp -a -e made.local")
    runs = []
    for edits in ({"a": "a"}, {"b": "b"}, {"web/package.json": "{ }"}):
        assert repo.judge(edits, tooling)[1].passed
        runs.append(len(log.read_text()))
    assert runs == [1, 1, 2]


def test_what_set_up_leaves_is_never_committed_even_in_a_file_that_the_agent_edits(repo):
    tooling = repo.tooling(
        setup="echo setup >> notes.txt; mkdir gen; echo x > gen/made", check="cat notes.txt gen/made"
    )
    change, result = repo.judge("git add -A; git commit -qm all; echo x > gen/mine", tooling)
    assert change.files == ("gen/mine",) and result.output == "one\ntwo\nthree\nsetup\nx\n"
    change, result = repo.judge({"notes.txt": "ONE\ntwo\nthree\nsetup\n"}, tooling)
    assert repo.git("show", f"{change.commit}:notes.txt") == "ONE\ntwo\nthree" and result.output.count("setup") == 1


def test_what_a_failed_set_up_leaves_is_not_committed(repo):
    worktree, tooling = repo.start(), repo.tooling(setup="touch part; echo no network; exit 1")
    result = worktree.set_up(tooling, Cancel())
    assert (result.passed, result.cause, result.output) == (False, "setup", "no network\n")
    assert worktree.snapshot(repo.head(), "r1/a", tooling).files == () and not worktree.set_up(tooling, Cancel()).passed


@pytest.mark.parametrize(
    ("edits", "check"),
    [
        ("touch needed.local", "test -e needed.local"),
        ("mkdir needed", "test -d needed"),
        ("touch node_modules/dep/needed", "test -e node_modules/dep/needed"),
        ("echo needed > node_modules/dep/index.js", "grep needed node_modules/dep/index.js"),
        ("git update-index --assume-unchanged notes.txt; echo needed > notes.txt", "grep needed notes.txt"),
    ],
)
def test_what_will_not_land_cannot_make_the_check_pass(repo, edits, check):
    tooling = repo.tooling(setup="mkdir -p node_modules/dep && touch node_modules/dep/index.js", check=check)
    change, result = repo.judge(f"{edits} && {check}", tooling)
    assert result.cause == "check" and result.passed == bool(change.files)


def test_stale_bytecode_cannot_make_the_check_pass(repo):
    check = f"{sys.executable} -c 'import m; assert m.x == 1'"
    edits = (
        f"echo x=1 > m.py; touch -t 202001010000 m.py; {check}; echo x=2 > m.py; touch -t 202001010000 m.py; {check}"
    )
    assert not repo.judge(edits, repo.tooling(check=check))[1].passed


@pytest.mark.parametrize(
    ("check", "cause"),
    [("no-such-program -q", "missing"), ("./run-tests", "check"), ("sh inner.sh", "check"), ("sleep 60", "overtime")],
)
def test_a_failed_check_names_its_cause(repo, check, cause):
    tooling = repo.tooling(check=check, timeout=0.2 if cause == "overtime" else 60)
    _, result = repo.judge({"inner.sh": "no-such-dependency"}, tooling)
    assert (result.passed, result.cause) == (False, cause)


def test_no_check_passes_and_says_so_and_a_cancelled_one_fails(repo):
    _, result = repo.judge({}, repo.tooling(check=None))
    assert result.passed and result.command == ""
    (cancel := Cancel()).set()
    assert not run_check(repo.start(), repo.tooling(check="true"), cancel).passed


def test_output_is_clipped_and_holds_no_secret(repo):
    _, result = repo.judge({}, repo.tooling(check="seq 100000; echo hunter2hunter2", secrets=("hunter2hunter2",)))
    assert len(result.output) <= 16_000 and result.output.endswith("100000\n[redacted]\n")


def test_each_worktree_has_its_own_port_and_no_repository_variables(repo):
    tooling = repo.tooling(env={**repo.env, "GIT_DIR": "/nowhere", "GIT_INDEX_FILE": "/nowhere", "PORT": "80"})
    shells = [repo.start(seat=seat, tooling=tooling).shell for seat in ("r1/a", "r1/b")]
    first, second = (shell.environment(tooling) for shell in shells)
    assert len({first["PORT"], second["PORT"], "80"}) == 3 and "/nowhere" not in first.values()


def test_a_copy_of_a_tracked_file_is_there_for_every_job_and_never_committed(repo):
    tooling = repo.tooling(copies={"notes.txt": b"local\n"})
    for name in "ab":
        assert repo.change(f"grep -q local notes.txt && touch {name}", tooling=tooling).files == (name,)
