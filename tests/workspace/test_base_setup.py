"""A worktree goes back to the run's base for the set-up that has the user's registry login, which is a stand-in."""

import pickle
import subprocess
import sys

from support.project import until

SET_UP = """
import pickle, sys
from callboard.workspace.pool import Pool
places, commit, tooling = pickle.load(sys.stdin.buffer)
worktree = Pool(*places).claim("r1/dev", "dev", commit, tooling.env)
worktree.begin("job", commit, tooling.env, writes=True)
worktree.set_up(tooling)
"""


def test_a_kill_there_loses_no_unfinished_work_and_the_login_never_meets_it(repo):
    repo.env["NPM_TOKEN"] = "stand-in-4f9c2e7b"
    base = repo.head()
    worktree = repo.start(job="job")
    repo.write({"begun.txt": "kept"}, worktree.path)
    repo.pool.let_go("r1/")
    hold = repo.folder / "hold"
    log = repo.folder / "log"
    hold.touch()
    log.touch()
    script = f"printenv | grep -q stand-in- && echo * >> '{log}'; while test -e '{hold}'; do sleep 0.02; done"
    tooling = repo.tooling(setup=script)
    places = (repo.root, repo.state / "worktrees", repo.state / "processes")
    with subprocess.Popen([sys.executable, "-P", "-c", SET_UP], stdin=subprocess.PIPE) as node:
        try:
            node.stdin.write(pickle.dumps((places, base, tooling)))
            node.stdin.close()
            until(log.read_text)
        finally:
            node.kill()
    hold.unlink()
    repo.pool = repo.new_pool()
    assert (repo.start(job="job", tooling=tooling).path / "begun.txt").read_text() == "kept"
    assert set(log.read_text().split()) == {"notes.txt"}
