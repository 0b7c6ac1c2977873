"""One install for each set of lock files, a copy for each worktree, and never a stale build."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from callboard.detection import Recipe, Step
from callboard.processes import Cancel
from callboard.text import REDACTED
from callboard.workspace import hanging, recipes, setups
from callboard.workspace.outputs import Outputs
from callboard.workspace.readying import Readying
from support.project import until

INSTALL = "mkdir -p node_modules/dep && cat package-lock.json > node_modules/dep/index.js"


@pytest.fixture
def counted(repo):
    """Makes tooling whose set-up counts its runs."""
    log = repo.folder / "log"
    log.touch()
    repo.commit({"package-lock.json": "1", "src/a.js": "old\n", "docs/a.md": "x"})

    def tooling(setup, **more):
        return repo.tooling(setup=f"echo >> '{log}'; {setup}", **more)

    tooling.runs = lambda: len(log.read_text())
    return tooling


def idle(repo, seat, tooling, edits="true"):
    """A worktree whose turn is over."""
    worktree = repo.start(seat=seat, tooling=tooling)
    repo.sh(edits, worktree.path)
    worktree.snapshot(repo.head(), seat, tooling)
    worktree.job_over = threading.Event()
    worktree.job_over.set()
    return worktree


def test_four_at_once_install_once_and_a_later_process_not_at_all(repo, counted):
    tooling = counted(INSTALL)
    with ThreadPoolExecutor(4) as threads:
        made = list(threads.map(lambda n: repo.start(seat=f"r1/{n}", tooling=tooling, job="job"), range(4)))
    repo.commit({"src/a.js": "new\n", "src/b.js": "new\n"})
    repo.pool = repo.new_pool()
    made.append(repo.start(seat="r2/a", tooling=tooling))
    assert counted.runs() == 1 and {(each.path / "node_modules/dep/index.js").read_text() for each in made} == {"1"}
    repo.commit({"package-lock.json": "2"})
    assert (repo.start(seat="r2/a", tooling=tooling).path / "node_modules/dep/index.js").read_text() == "2"


def test_those_who_waited_for_a_set_up_that_failed_share_its_failure_and_a_later_job_tries_again(repo, counted):
    tooling, readyings = counted("echo no such package; exit 1"), []
    for seat in ("r1/a", "r1/b"):
        place = repo.start(seat=seat)
        readyings.append(Readying(place.folder, Outputs(place.folder), tooling, [Step(command=tooling.setup)], None))
    results = [each.install(partial(place.shell.run_step, tooling, None), "others") for each in readyings]
    assert [(each.passed, each.output) for each in results] == [(False, "no such package\n")] * 2
    assert counted.runs() == 1 and not place.set_up(tooling).passed and counted.runs() == 2


def test_an_edit_reaches_no_other_copy_and_no_package_managers_store(repo, counted):
    store = repo.folder / "store.js"
    store.write_text("1")
    tooling = counted(f"mkdir node_modules && ln '{store}' node_modules/index.js")
    first, second = (repo.start(seat=seat, tooling=tooling) for seat in ("r1/a", "r1/b"))
    repo.sh("echo edit >> node_modules/index.js", first.path)
    later = [repo.start(seat=seat, tooling=tooling) for seat in ("r1/c", "r1/a")]
    assert {(each.path / "node_modules/index.js").read_text() for each in (second, *later)} == {"1"}
    assert store.read_text() == "1" and counted.runs() == 1


@pytest.mark.parametrize("passed_on", [False, True])
def test_a_copied_virtual_environment_runs_its_own_worktrees_code(repo, counted, passed_on):
    setup = (
        f'{sys.executable} -m venv --without-pip .venv && ln -s "$PWD/src" .venv/own'
        ' && echo "$PWD/src" > $(echo .venv/lib/*/site-packages)/own.pth'
    )
    first = idle(repo, "r1/a" if passed_on else "r2/a", counted(setup))
    path = repo.start(seat="r1/b", tooling=counted(setup)).path
    said = repo.sh(". .venv/bin/activate; python -c 'import sys; print(sys.path[-1])'; readlink .venv/own", path)
    assert said.splitlines() == [f"{path}/src"] * 2 and counted.runs() == 1
    assert (first.path / ".venv").exists() != passed_on


def test_copied_bytecode_names_its_own_worktree_and_is_rewritten_only_if_its_source_is(repo, counted):
    tooling = counted(
        """mkdir node_modules && echo "HOME = '$PWD'" > node_modules/home.py"""
        f" && echo 'def f(): pass' > node_modules/plain.py && {sys.executable} -m compileall -q \"$PWD/node_modules\""
    )
    first, second = (repo.start(seat=seat, tooling=tooling).path for seat in ("r1/a", "r1/b"))
    code = "import home, plain; print(home.HOME); print(plain.f.__code__.co_filename)"
    said = repo.sh([sys.executable, "-c", code], second / "node_modules")
    assert said.splitlines() == [str(second), f"{second}/node_modules/plain.py"] and counted.runs() == 1
    assert len({next(each.rglob("plain.*.pyc")).read_bytes() for each in (first, second)}) == 1


@pytest.mark.parametrize("place", ["dist", "node_modules/own"])
@pytest.mark.parametrize("edits", ["echo new > src/a.js", "echo new > src/b.js", "mv src/a.js src/b.js"])
def test_the_check_sees_a_build_of_the_tree_that_lands(repo, counted, place, edits):
    tooling = counted(f"mkdir -p node_modules && cp -r src {place}", check=f"diff -r src {place}")
    assert repo.judge(edits, tooling)[1].passed and counted.runs() == 2


def test_a_build_stays_while_nothing_that_it_read_changes(repo, counted):
    tooling = counted("cp -r src dist", check="echo spoilt >> dist/a.js; test $(wc -l < dist/a.js) = 2")
    assert all(repo.judge({"docs/a.md": text}, tooling)[1].passed for text in "yz") and counted.runs() == 1


def test_a_set_up_that_takes_the_version_from_git_runs_again_after_a_new_tag(repo, counted):
    tooling = counted("mkdir node_modules && git describe --tags --always > node_modules/version")
    repo.start(tooling=tooling)
    repo.git("tag", "v2")
    assert [repo.sh("cat node_modules/version", repo.start(tooling=tooling).path) for _ in range(2)] == ["v2", "v2"]
    assert counted.runs() == 2


def test_a_step_that_can_be_rebuilt_is_not_installed_again(repo, counted, monkeypatch):
    rebuild = "cp -r src dist && mkdir -p node_modules/.cache && touch node_modules/.cache/a"
    step = Step(command=counted(f"{INSTALL} && cp -r src dist").setup, rebuild=rebuild)
    monkeypatch.setattr(recipes, "detect", lambda *_: Recipe(steps=(step,)))
    change = repo.change("echo new | tee src/a.js > src/b.js")
    for seat in ("r1/dev", "r1/other"):
        path = repo.start(change.commit, seat).path
        assert repo.sh("cat dist/* node_modules/dep/index.js", path).split() == ["new", "new", "1"]
    assert counted.runs() == 1


@pytest.mark.parametrize("more", [{}, {"sandbox": None}], ids=["sandbox", "no sandbox"])
def test_a_checks_temporary_folder_holds_only_what_the_set_up_left(repo, more):
    check = 'test "$(ls "$TMPDIR")" = database && test -f "$TMPDIR/database" && touch "$TMPDIR/cache"'
    tooling = repo.tooling(setup='touch "$TMPDIR/database"', check=check, **more)
    agents = repo.start(tooling=tooling).shell.temp / "agents"
    agents.touch()
    assert all(repo.judge({"notes.txt": text}, tooling)[1].passed for text in "ab")
    assert agents.exists()


def test_a_checks_temporary_folder_leaves_room_for_the_path_of_a_socket(repo):
    folder = "pytest-of-runner/pytest-0/test_the_server_answers_on_a_u0"
    bind = f"import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1] + '/{folder}/server.sock')"
    check = f'mkdir -p "$TMPDIR/{folder}" && {sys.executable} -S -c "{bind}" "$TMPDIR"'
    result = repo.judge({"notes.txt": "a"}, repo.tooling(check=check))[1]
    assert result.passed, result.output


def test_spares_are_ready_before_they_are_claimed_and_idle_ones_give_their_disk_back(repo, counted):
    repo.pool.stock(3, repo.head(), repo.env)
    assert repo.pool.set_up_spares(3, repo.head(), counted(INSTALL), Cancel())
    assert len(list(repo.state.glob("worktrees/*/node_modules"))) == 3
    repo.pool.free_copies()
    assert list(repo.state.rglob("node_modules")) == list(repo.state.glob("worktrees/setups/*/files/node_modules"))
    paths = [repo.start(seat=f"r1/{n}", tooling=counted(INSTALL)).path for n in range(3)]
    assert all((path / "node_modules/dep/index.js").exists() for path in paths) and counted.runs() == 1


def test_an_idle_worktrees_copy_moves_to_the_next_that_needs_one_without_what_was_cached_in_it(repo, counted):
    tooling = counted(
        f"{INSTALL} && pwd > node_modules/home && mkdir node_modules/.cache && touch node_modules/.cache/a"
    )
    for seat in ("r1/a", "r1/b", "r1/c", "r1/a"):
        path = repo.start(seat=seat, tooling=tooling).path
        assert list(repo.state.glob("worktrees/callboard-*/node_modules")) == [path / "node_modules"]
        assert repo.sh("cat node_modules/home; ls node_modules/.cache", path).splitlines() == [str(path), "a"]
        idle(repo, seat, tooling, "touch node_modules/.cache/mine")
    assert counted.runs() == 1


def test_a_set_up_with_read_only_folders_is_passed_on_and_freed(repo, counted):
    tooling = counted(f"{INSTALL} && chmod -R a-w node_modules")
    idle(repo, "r1/a", tooling)
    assert (repo.start(seat="r1/b", tooling=tooling).path / "node_modules/dep/index.js").read_text() == "1"
    repo.pool.release("r1/")
    repo.pool.free_copies()
    assert counted.runs() == 1 and not list(repo.state.glob("worktrees/callboard-*/node_modules"))


def test_a_copy_stays_if_it_is_edited_or_in_use_or_another_runs(repo, counted):
    tooling = counted(INSTALL)
    edited = idle(repo, "r1/a", tooling, "echo edit >> node_modules/dep/index.js")
    others = [idle(repo, "r1/b", tooling)]
    others[0].job_over.clear()
    others += [idle(repo, "r2/a", tooling), repo.start(seat="r1/c", tooling=tooling)]
    assert {(each.path / "node_modules/dep/index.js").read_text() for each in others} == {"1"}
    assert (edited.path / "node_modules/dep/index.js").read_text() == "1edit\n"


def test_a_job_that_is_taken_up_after_its_copy_has_moved_keeps_its_work(repo, counted):
    tooling = counted(INSTALL)
    job = idle(repo, "r1/a", tooling, "echo work > work.txt").folder.contents.job
    repo.start(seat="r1/b", tooling=tooling)
    again = repo.start(seat="r1/a", tooling=tooling, job=job)
    assert (again.path / "node_modules/dep/index.js").read_text() == "1"
    assert again.snapshot(repo.head(), "r1/a", tooling).files == ("work.txt",)


@pytest.mark.parametrize("looked_for", ["flags/extra", "flags/plugins/any.js", ".babelrc"])
def test_a_set_up_runs_again_when_a_file_that_it_only_looks_for_comes_or_goes(repo, counted, looked_for):
    # The last name is made up of pieces, as if only a build tool knew it.
    look = 'for name in flags/extra flags/plugins .babel"rc"; do test ! -e $name || echo there; done'
    repo.commit({"setup.sh": "sh tools/look.sh > found", "tools/look.sh": look, "flags/other": ""})
    tooling = counted("sh setup.sh")
    for edits, found in (({}, ""), ({"new.txt": "", "flags/new": ""}, ""), ({looked_for: ""}, "there\n")):
        assert (repo.start(repo.commit(edits), tooling=tooling).path / "found").read_text() == found
    assert counted.runs() == 2
    assert (repo.start(repo.commit({looked_for: None}), tooling=tooling).path / "found").read_text() == ""


@pytest.mark.parametrize(
    ("script", "new"),
    [
        ("cat plugins/*/schema.sql > built", "plugins/y/schema.sql"),
        ("cat plugins/*/*.sql > built", "plugins/y/more.sql"),
        ("cat */flags.txt > built; true", "docs/flags.txt"),
        ("mkdir node_modules; cat plugins/*/schema.sql > node_modules/built", "plugins/y/schema.sql"),
        ("node -p 'require(\"./lib/main\")' > built", "lib/settings.js"),
        ("node -p 'require(\"./lib\")' > built", "lib.js"),
        ("git ls-files '*.sql' > built", "docs/new.sql"),
        ("git archive HEAD | tar -xO > built", "docs/a.md"),
        ("mkdir node_modules; git archive HEAD | tar -xO > node_modules/built", "docs/a.md"),
    ],
)
def test_a_set_up_runs_again_for_a_file_that_it_finds_by_a_pattern_an_import_or_git(repo, counted, script, new):
    repo.commit({"setup.sh": script, "plugins/x/schema.sql": "old", "plugins/y/README": ""})
    repo.commit(dict.fromkeys(("lib/index.js", "lib/settings/index.js"), "module.exports = 'old'"))
    repo.commit({"lib/main.js": "module.exports = require('./settings')"})
    tooling = counted("sh setup.sh")
    repo.start(tooling=tooling)
    worktree = repo.start(repo.commit({new: "module.exports = 'new'"}), tooling=tooling)
    assert "new" in repo.sh("cat built node_modules/built", worktree.path, check=False)


def test_a_build_stays_when_a_file_comes_far_from_all_that_it_read(repo, counted):
    tooling = counted("git config core.hooksPath .husky && cp -r src dist")
    for edits in ({}, {"docs/b.md": "", "tests/b.js": ""}):
        repo.start(repo.commit(edits), tooling=tooling)
    assert counted.runs() == 1


def test_a_file_that_a_former_set_up_wrote_can_be_an_agents_work(repo, counted):
    idle(repo, "r1/a", counted("touch version.py"))
    repo.pool.release("r1/")
    repo.pool.free_copies()
    assert repo.change({"version.py": "1"}).files == ("version.py",)


def test_only_a_few_set_ups_are_kept_and_that_of_the_users_head_is_one(repo, counted):
    tooling = counted(INSTALL)
    for number in range(setups.MOST_KEPT + 1):
        repo.start(repo.change({"package-lock.json": f"new {number}"}, tooling=tooling).commit, "r1/a", tooling)
    assert len(list(repo.pool.layout.setups.iterdir())) == setups.MOST_KEPT
    runs = counted.runs()
    repo.start(seat="r2/a", tooling=tooling)
    assert counted.runs() == runs


def test_a_set_up_with_a_teardown_runs_for_each_worktree_and_is_undone_on_its_port(repo, counted):
    ports = repo.folder / "ports"
    ports.mkdir()
    tooling = counted(f"touch made '{ports}'/$PORT", teardown=f"test -e made && rm '{ports}'/$PORT")
    for seat in ("r1/a", "r1/b"):
        repo.start(seat=seat, tooling=tooling)
    assert len(list(ports.iterdir())) == 2
    repo.pool.release("r1/")
    repo.new_pool().clean(repo.env)
    assert not list(ports.iterdir())


def test_a_job_that_is_taken_up_under_another_set_up_keeps_its_files(repo, counted):
    repo.write({"half.txt": "x", "half.local": "y"}, repo.start(job="job", tooling=counted("touch one")).path)
    again = repo.start(job="job", tooling=counted("touch two"))
    assert repo.sh("ls half.* one two", again.path, check=False).split() == ["half.local", "half.txt", "two"]
    assert again.snapshot(repo.head(), "r1/a", repo.tooling()).files == ("half.txt",)


def test_what_is_detected_for_a_commit_owes_nothing_to_an_agents_files_or_a_set_ups(repo):
    repo.commit({"package.json": '{"scripts": {"test": "node t.js"}}'})
    detecting, locking = repo.tooling(setup=None, check=None), repo.tooling(setup="touch yarn.lock")
    resumed = repo.start(seat="r1/a", job="job")
    repo.sh("touch yarn.lock", resumed.path)
    resumed.begin("job", repo.head(), repo.env, writes=True)
    locked = repo.start(seat="r1/b", tooling=locking)
    checks = [each.commands(detecting)[1] for each in (resumed, locked, repo.start(seat="r1/c"))]
    assert [check.split()[0] for check in checks] == ["yarn", "yarn", "npm"]


def test_the_warning_of_a_silent_set_up_has_its_last_lines_and_no_secret_and_is_offered_until_heard(repo, monkeypatch):
    monkeypatch.setattr(hanging, "SUSPECT_SILENCE", 0.2)
    offered = []

    def warn(subject, text):
        if "last printed" in text:
            offered.append(text)
        if len(offered) == 2:
            (repo.folder / "heard").touch()
        return len(offered) == 2

    repo.commit({"log": "1\n2\n3\n4\n5\nhunter2hunter2\n"})
    setup = f"cat log; until test -e {repo.folder}/heard; do sleep .02; done; sleep .2"
    repo.start(tooling=repo.tooling(setup=setup, secrets=("hunter2hunter2",), warn=warn))
    assert len(offered) == 2 and offered[1].endswith(f"It last printed:\n2\n3\n4\n5\n{REDACTED}")


def test_no_job_is_given_a_spare_whose_set_up_is_running(repo):
    began = repo.folder / "began"
    cancel = Cancel()
    repo.pool.stock(1, repo.head(), repo.env)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(repo.pool.set_up_spares, 1, repo.head(), repo.tooling(setup=f"touch {began}; sleep 600"), cancel)
        until(began.exists)
        worktree = repo.pool.claim("r1/dev", "dev", repo.head(), repo.env)
        cancel.set()
    assert len(list(worktree.path.parent.glob("callboard-*"))) == 2
