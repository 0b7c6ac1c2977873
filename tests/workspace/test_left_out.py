"""No junk lands, and nothing is dropped in silence."""

import os
import sys
import tracemalloc
from pathlib import Path

import pytest

OUTDATED = {"schema": "2\n", "make.sh": "cat schema > made.py", "made.py": "1\n"}


def named(change):
    return {left.path: left.may_be_work for left in change.left_out}


@pytest.mark.parametrize(
    ("edits", "path", "may_be_work"),
    [
        ("mkdir -p web/lib && echo x > web/lib/api.ts", "web/lib/api.ts", True),
        ("mkdir -p src/build && echo x > src/build/rules.py", "src/build/rules.py", True),
        ("mkdir build && echo x > build/Dockerfile", "build/Dockerfile", True),
        ("mkdir build && for n in $(seq 11); do echo x > build/$n.js; done", "build", False),
        ("echo x > a.local", "a.local", False),
        (f"{sys.executable} -m venv --without-pip backend/env", "backend/env", False),
        ("mkdir -p web/node_modules/x && echo x > web/node_modules/x/index.js", "web/node_modules", False),
        ("git worktree add -q .trees/a -b a", ".trees/a", True),
        ("echo x > nohup.out", "nohup.out", False),
        ("seq 1000 > server.log", "server.log", False),
        ("seq 1000 > model.bin", "model.bin", True),
        ("seq 1000 >> notes.txt", "notes.txt", True),
        ('ln -s "$PWD/notes.txt" link', "link", True),
        ("ln -s ../elsewhere link", "link", True),
    ],
)
def test_what_is_left_out_is_named_and_outlasts_the_worktree(repo, edits, path, may_be_work):
    repo.commit({".gitignore": "*.local\nlib/\nbuild/\n"})
    change = repo.change(f"{edits} && echo x > a && git add -A", tooling=repo.tooling(most_file_bytes=1000))
    assert change.files == ("a",) and named(change) == {path: may_be_work}
    repo.pool.clean(repo.env, only="r1/dev")
    assert Path(change.left_out[0].saved).lstat()


def test_caches_are_neither_committed_nor_named(repo):
    change = repo.change("mkdir __pycache__ c && touch __pycache__/a.pyc .DS_Store c/CACHEDIR.TAG c/x; git add -A")
    assert (change.files, change.left_out) == ((), ())


def test_samples_for_tests_land_whatever_they_look_like(repo):
    samples = ("tests/fixtures/node_modules/x/index.js", "tests/fixtures/x.o", "tests/server.log")
    assert repo.change(dict.fromkeys(samples, "x")).files == samples


def test_a_task_whose_only_work_is_left_out_is_asked_about_it_and_can_add_it(repo):
    first = repo.change({"settings.local": "mine"})
    assert first.files == () and named(first) == {"settings.local": True}
    repo.start().begin("a check in between", first.commit, repo.env, writes=False)
    worktree = repo.start(first.commit)
    repo.git("add", "-f", "settings.local", cwd=worktree.path)
    second = worktree.snapshot(first.base, "r1/a", repo.tooling())
    assert repo.git("show", f"{second.commit}:settings.local") == "mine" and second.left_out == ()


def test_what_may_be_work_is_given_back_to_a_task_that_was_carried_to_another_commit(repo):
    first = repo.change({"settings.local": "mine"})
    carried = repo.commit({"other.txt": "the work that it needs, revised"})
    worktree = repo.pool.claim("r1/dev", "dev", carried, repo.env)
    worktree.begin("fix", carried, repo.env, writes=True)
    assert worktree.set_up(repo.tooling(), last_snapshot=first.commit).passed
    assert named(worktree.snapshot(carried, "r1/a", repo.tooling())) == {"settings.local": True}


def test_left_out_files_outlast_any_age_and_clean_says_where_they_are(repo):
    saved = Path(repo.change({"settings.local": "mine"}).left_out[0].saved)
    for place in saved.parent.parent.iterdir():
        os.utime(place, (0, 0))
    repo.change({"other.local": "later"})
    repo.pool.release("r1/")
    (listed,) = repo.pool.clean_shared(repo.folder / "no cache", in_use=False)
    repo.pool.clean(repo.env)
    assert saved.read_text() == "mine"
    assert saved.is_relative_to(listed.path) and not listed.removed


def test_only_the_very_files_that_a_check_wrote_are_left_out_when_an_agent_runs_it(repo):
    script = "mkdir -p build; touch report.xml build/$$.o build/run.log schema.py"
    tooling = repo.tooling(check=script)
    assert repo.judge({}, tooling)[1].passed
    change = repo.change(f"{script}; echo x > build/Dockerfile; git add build report.xml; rm build/*.o", None, tooling)
    assert change.files == ("build/Dockerfile",)
    assert named(change) == {"report.xml": False, "build/run.log": False, "schema.py": False}
    assert named(repo.change("echo mine > schema.py; touch a", tooling=tooling)) == {"schema.py": True}
    assert repo.change(f"{script}; git add schema.py", tooling=tooling).files == ("schema.py",)


@pytest.mark.parametrize(
    ("edits", "files", "left_out"),
    [
        ("touch a", ("a",), {}),
        ("touch a; git add -A", ("a",), {"made.py": False}),
        ("touch a; git stash -q; git stash pop -q", ("a",), {"made.py": False}),
        ("touch a; sh make.sh", ("a",), {"made.py": True}),
        ("sh make.sh", (), {"made.py": True}),
        ("git commit -qam 'Make it again'", (), {"made.py": True}),
        ("echo 3 > schema; sh make.sh", ("made.py", "schema"), {}),
    ],
)
def test_an_edit_that_the_set_up_makes_too_is_named_if_the_agent_made_or_added_it(repo, edits, files, left_out):
    repo.commit(OUTDATED)
    change = repo.change(edits, tooling=repo.tooling(setup="sh make.sh"))
    assert (change.files, named(change)) == (files, left_out)


@pytest.mark.parametrize(("answer", "made"), [("git add made.py", "2"), ("true", "1")])
def test_an_edit_that_the_set_up_makes_too_lands_if_its_author_adds_it_when_asked(repo, answer, made):
    repo.commit(OUTDATED)
    tooling = repo.tooling(setup="sh make.sh")
    second = repo.change(answer, repo.change("sh make.sh", tooling=tooling).commit, tooling)
    assert repo.git("show", f"{second.commit}:made.py") == made and not any(named(second).values())


def next_turn(repo, change, command, tooling):
    worktree = repo.pool.claim("r1/dev", "dev", change.commit, repo.env)
    worktree.begin(os.urandom(4).hex(), change.commit, repo.env, writes=True)
    assert worktree.set_up(tooling, last_snapshot=change.commit).passed
    repo.sh(command, worktree.path)
    return worktree.snapshot(change.base, "r1/a", tooling)


def test_a_set_ups_edit_that_follows_from_an_earlier_turn_lands_and_its_other_edits_do_not(repo):
    repo.commit(OUTDATED | {"schema": "1\n"})
    tooling = repo.tooling(setup="sh make.sh; echo here >> notes.txt")
    change = repo.change({"schema": "2\n"}, tooling=tooling)
    for _ in range(2):
        change = next_turn(repo, change, "git add -A", tooling)
        assert change.files == ("made.py", "schema")


@pytest.mark.parametrize(("command", "files"), [("true", ("schema",)), ("sh make.sh", ("made.py", "schema"))])
def test_a_set_ups_edit_does_not_land_once_its_cause_has_changed(repo, command, files):
    repo.commit(OUTDATED | {"schema": "1\n"})
    tooling = repo.tooling(setup="sh make.sh")
    first = repo.change({"schema": "2\n"}, tooling=tooling)
    assert next_turn(repo, first, f"echo 3 > schema; {command}", tooling).files == files


@pytest.mark.parametrize("before", ["", "true"])
def test_the_edit_of_a_set_up_that_is_newer_than_the_task_does_not_land(repo, before):
    first = repo.change({"a": ""}, tooling=repo.tooling(setup=before))
    assert next_turn(repo, first, "true", repo.tooling(setup="echo here >> notes.txt")).files == ("a",)


def test_a_users_commit_can_be_taken_up_where_the_set_up_edits_a_file(repo):
    first = repo.change({"a": ""})
    own = repo.git("commit-tree", "-p", first.base, "-m", "Add a\n\nIt was missing.", first.tree)
    assert next_turn(repo, first.but(commit=own), "true", repo.tooling(setup="echo here >> notes.txt")).files == ("a",)


@pytest.mark.parametrize(
    ("setup", "written", "landed"),
    [
        ("pwd >> notes.txt", lambda made: f"zero\n{made}", "zero\none\ntwo\nthree"),
        ("echo [gen] >> notes.txt", lambda made: f"{made}four\n", "one\ntwo\nthree\n[gen]\nfour"),
        (r"printf '1\ntwo\n3\n' > notes.txt", lambda made: made.replace("two", "2\n2"), "one\n2\n2\nthree"),
        (r"printf '1\ntwo\n3\n' > notes.txt", lambda made: made.replace("1", "un"), "un\ntwo\n3"),
        (r"printf 'one\nthree\n' > notes.txt", lambda _: "one\ntwo\n3\n", "one\ntwo\n3"),
        ("chmod +x notes.txt; touch built", lambda made: made.replace("two", "2"), "one\n2\nthree"),
    ],
    ids=["far from it", "after its new line", "between its lines", "on its line", "restored first", "its mode"],
)
def test_an_agents_lines_land_without_those_of_the_set_up_where_they_can_be_told_apart(repo, setup, written, landed):
    tooling = repo.tooling(setup=setup)
    for seat in ("r1/first", "r1/copy"):
        worktree = repo.start(seat=seat, tooling=tooling)
        file = worktree.path / "notes.txt"
        file.write_text(written(file.read_text()))
        commit = worktree.snapshot(repo.head(), seat, tooling).commit
        assert repo.git("show", f"{commit}:notes.txt") == landed
        assert repo.git("ls-tree", commit, "notes.txt").startswith("100644")


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_a_file_that_the_set_up_edits_keeps_its_bytes(repo, end):
    name = "l\xe9 *.ini"
    text = end.join([b"\xff=%d", b"b=%d", b"c=\xfe\x0c"])
    repo.commit({name: text % (1, 1), "new.ini": text % (2, 1)})
    tooling = repo.tooling(setup=f"cp new.ini '{name}'")
    worktree = repo.start(tooling=tooling)
    repo.write({name: text % (2, 2)}, worktree.path)
    repo.git("checkout", "-q", worktree.snapshot(repo.head(), "r1/a", tooling).commit)
    assert (repo.root / name).read_bytes() == text % (1, 2)


def test_a_file_in_a_submodule_that_is_not_checked_out_is_named_and_not_judged(repo):
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.head()},lib")
    repo.git("commit", "-qm", "A pointer with no address")
    change, result = repo.judge({"lib/new.py": "x"}, repo.tooling(check="test ! -e lib/new.py"))
    assert change.files == () and named(change) == {"lib/new.py": True} and result.passed


def test_an_edit_among_installed_packages_is_named_and_saved(repo):
    tooling = repo.tooling(setup="mkdir -p node_modules/dep && touch node_modules/dep/a.js node_modules/dep/b.js")
    change = repo.change("echo patched > node_modules/dep/a.js; touch a", tooling=tooling)
    assert named(change) == {"node_modules": False}
    assert [file.read_text() for file in Path(change.left_out[0].saved).rglob("*.js")] == ["patched\n"]


def test_a_large_change_is_read_in_bounded_memory_and_hides_no_key(repo):
    key = "ghp_" + "abcdefghij0123456789" * 2
    files = {f"{n}.txt": f"{n} {'words ' * 20}\n" * 25_000 for n in range(5)}
    worktree = repo.start()
    repo.write(files | {"one-line.js": "x " * (2**19 - 10) + key + " x" * 2**19}, worktree.path)
    tracemalloc.start()
    change = worktree.snapshot(repo.head(), "r1/a", repo.tooling())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert change.secrets == ("one-line.js adds a GitHub token.",) and peak < 14_000_000
