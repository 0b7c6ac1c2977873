import os
import subprocess
import sys

import pytest

from callboard.workspace.checkout import survey
from callboard.workspace.git import Blocked
from callboard.workspace.landing import Landing

WORK = {"a.txt": "a\n", "notes.txt": "new\n", "new/b.local.txt": "b\n", "z.txt": "z\n" * 50}


def everything(repo):
    files = {p: p.read_bytes() for p in repo.root.rglob("*") if p.is_file() and ".git" not in p.parts}
    return files, repo.git("ls-files", "-s"), repo.git("stash", "list"), repo.head()


def test_the_users_staged_unstaged_ignored_and_stashed_work_is_untouched(repo):
    base, tip = repo.ready({"a.txt": "a\n"})
    repo.sh("git config merge.autostash true && echo stashed > notes.txt && git stash -q")
    repo.sh("echo staged > notes.txt && git add notes.txt && echo edited > notes.txt && echo x | tee draft x.local")
    status, stash = repo.git("status", "--porcelain", "--ignored"), repo.git("stash", "list")
    assert repo.history.land("main", base, tip) == Landing(tip, landed=True)
    assert (repo.git("status", "--porcelain", "--ignored"), repo.git("stash", "list")) == (status, stash)
    assert (repo.text("notes.txt"), repo.git("show", ":notes.txt")) == ("edited\n", "staged")


def rename_case_and_edit(repo):
    """Where the disk tells case apart, a hard link stands in: both names lead to one file."""
    base, tip = repo.ready("git mv notes.txt Notes.txt && echo four >> Notes.txt")
    repo.sh("git config core.ignoreCase true && (test -e Notes.txt || ln notes.txt Notes.txt) && git status")
    return base, tip


def test_a_rename_of_case_with_an_edit_lands_on_a_disk_that_ignores_case(repo):
    base, tip = rename_case_and_edit(repo)
    assert repo.history.land("main", base, tip).landed
    assert repo.text("Notes.txt").endswith("four\n") and repo.git("status", "--porcelain") == ""


def test_the_users_edit_stops_a_rename_of_case(repo):
    base, tip = rename_case_and_edit(repo)
    repo.sh("echo mine >> notes.txt")
    with pytest.raises(Blocked, match=r"in the way: notes\.txt\."):
        repo.history.land("main", base, tip)
    assert repo.text("notes.txt").endswith("mine\n")


@pytest.mark.parametrize(
    ("users", "named"),
    [
        ("echo mine > a.txt", "a.txt"),
        ("touch a.txt", "a.txt"),
        ("echo a.txt >> .git/info/exclude && echo mine > a.txt", "a.txt"),
        ("echo mine > notes.txt", "notes.txt"),
        ("rm notes.txt", "notes.txt"),
        ("echo mine > notes.txt && git add notes.txt && echo new > notes.txt", "notes.txt"),
        ("echo new >> .git/info/exclude && echo mine > new", "new"),
        ("mkdir a.txt && echo mine > a.txt/x.local", "a.txt/x.local"),
        ("ln -s notes.txt a.txt", "a.txt"),
    ],
)
def test_a_file_in_the_way_is_named_and_nothing_changes(repo, users, named):
    base, tip = repo.ready(WORK)
    repo.sh(f"git config merge.autostash true && {users}")
    before = everything(repo)
    for _ in range(2):
        with pytest.raises(Blocked, match=f"in the way: {named}\\."):
            repo.history.land("main", base, tip)
    assert everything(repo) == before


def test_an_ignored_file_is_safe_on_a_branch_without_commits(make_repo):
    repo = make_repo("empty")
    base = survey(repo.root, repo.env).base
    tip = repo.stack(repo.change({"a": "a"}, base), onto=base).commits[0].commit
    repo.write({".git/info/exclude": "a", "a": "mine"})
    with pytest.raises(Blocked, match="in the way: a"):
        repo.history.land("main", base, tip)
    assert repo.text("a") == "mine"


def test_a_file_and_a_folder_can_change_places(repo):
    repo.commit({"folder/x": "x"})
    repo.land("rm -r folder notes.txt && echo x > folder && mkdir notes.txt && echo y > notes.txt/y")
    assert repo.tree() == {".gitignore", "folder", "notes.txt/y"} and repo.git("status", "--porcelain") == ""


def test_a_sparse_checkout_stays_sparse_and_agents_see_everything(repo):
    repo.commit({"in/a": "a", "out/b": "b"})
    repo.git("sparse-checkout", "set", "in")
    repo.land("echo new >> out/b && echo new >> in/a")
    assert repo.git("show", "main:out/b") == "bnew" and not (repo.root / "out").exists()


def test_a_branch_that_moved_is_left_alone_unless_it_holds_the_work(repo):
    base, tip = repo.ready(WORK)
    mine = repo.commit({"mine": "x"})
    assert repo.history.land("main", base, tip) == Landing(mine, landed=False) and repo.head() == mine
    repo.git("merge", "-q", "--no-edit", tip)
    assert repo.history.land("main", base, tip) == Landing(repo.head(), landed=True)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_work_lands_on_its_branch_after_the_user_switches(repo, elsewhere):
    base, tip = repo.ready(WORK)
    repo.git("switch", "-qc", "other")
    if elsewhere:
        repo.git("worktree", "add", "-q", "../second", "main")
    assert repo.history.land("main", base, tip).landed
    assert (repo.head("main"), repo.head()) == (tip, base) and not (repo.root / "a.txt").exists()
    assert (repo.folder / "second/a.txt").exists() == elsewhere


@pytest.mark.parametrize(
    ("users", "cause"),
    [
        ("git merge --no-ff --no-commit side", "git merge is in progress"),
        ("git rebase --exec false side~2", "rebase of main is in progress"),
        ("touch .git/index.lock", "index.lock exists"),
        ("git switch side && git branch -D main", "main is gone"),
    ],
)
def test_landing_waits_for_what_the_user_has_under_way(repo, users, cause):
    repo.commit({"second": "x"})
    repo.sh("git switch -qc side && git commit -q --allow-empty -m side && git switch -q main")
    base, tip = repo.ready(WORK)
    repo.sh(users, check=False)
    before = everything(repo), sorted(os.listdir(repo.root / ".git"))
    with pytest.raises(Blocked, match=cause):
        repo.history.land("main", base, tip)
    assert (everything(repo), sorted(os.listdir(repo.root / ".git"))) == before


LANDER = """import os, sys
from pathlib import Path
from callboard.workspace.history import History
root, scratch, base, tip = sys.argv[1:]
os.environ["LANDER"] = str(os.getpid())
History(Path(root), os.environ, Path(scratch)).land("main", base, tip)
"""


def land_and_die(repo, base, tip, victims):
    """A filter kills the landing process, and perhaps its git, while git is writing the last file."""
    repo.write({".git/info/attributes": "z.txt filter=trap\n"})
    repo.hook("trap", f'[ -z "$LANDER" ] || kill -9 {victims}; exec cat', "../home")
    repo.git("config", "filter.trap.smudge", "exec ../home/trap")
    command = [sys.executable, "-c", LANDER, repo.root, repo.state / "scratch", base, tip]
    assert subprocess.run(command, env=repo.env).returncode == -9


def test_the_fast_forward_outlives_a_killed_hub(repo):
    base, tip = repo.ready(WORK)
    land_and_die(repo, base, tip, "$LANDER")
    assert repo.history.land("main", base, tip).landed
    assert repo.head() == tip and repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("torn", [False, True])
def test_a_half_done_fast_forward_is_finished(repo, torn):
    base, tip = repo.ready(WORK)
    land_and_die(repo, base, tip, "$LANDER $PPID")
    assert (repo.root / ".git/index.lock").exists() and repo.text("a.txt") == "a\n" and repo.head() == base
    if torn:
        repo.write({"z.txt": "z\n"})
    assert repo.history.land("main", base, tip).landed
    assert repo.head() == tip and repo.git("status", "--porcelain") == "" and repo.text("z.txt") == WORK["z.txt"]


def test_an_edit_made_after_a_half_done_fast_forward_is_kept(repo):
    base, tip = repo.ready(WORK)
    land_and_die(repo, base, tip, "$LANDER $PPID")
    repo.write({"a.txt": "mine\n"})
    with pytest.raises(Blocked, match=r"in the way: a\.txt\."):
        repo.history.land("main", base, tip)
    assert repo.text("a.txt") == "mine\n"


def test_a_half_done_fast_forward_gives_way_to_other_work(repo):
    (base, tip), (_, other) = repo.ready(WORK), repo.ready({"a.txt": "other\n"})
    land_and_die(repo, base, tip, "$LANDER $PPID")
    assert repo.history.land("main", base, other).landed
    assert repo.git("status", "--porcelain") == "" and repo.text("notes.txt") == "one\ntwo\nthree\n"
