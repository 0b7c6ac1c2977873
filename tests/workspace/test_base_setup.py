"""A worktree goes back to the run's base for the set-up that has the user's registry login, which is a stand-in."""

import json
import os
import pickle
import shlex
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from install_managers import FOLDER

from callboard.backends.catalogue import open_backend
from callboard.backends.protocol import Launch, Prompt
from support import programs
from support.conversations import Recorder
from support.models import Say, Shell
from support.network import loopback_only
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


PLACES = '"$XDG_CACHE_HOME" "$TMPDIR" .gradle'


def with_a_login(repo, setup):
    repo.env["NPM_TOKEN"] = "stand-in-4f9c2e7b"
    del repo.env["CALLBOARD_SANDBOX_WRITE"]
    repo.commit({".gitignore": ".gradle\nout\n"})
    return repo.tooling(setup=setup)


def as_an_agent(worktree, tooling, command):
    result = worktree.shell.run(command, tooling, None, worktree.shell.environment(tooling))
    return result.output.partition("The sandbox")[0]


def test_it_runs_nothing_that_an_agent_has_left_in_a_cache(repo):
    runs_tools = f'mkdir out; for place in {PLACES}; do sh "$place/tool"; done > out/said; echo "$TMPDIR" > out/tmp'
    tooling = with_a_login(repo, runs_tools)
    worktree = repo.start(tooling=tooling)
    own = f'"$XDG_CACHE_HOME/../../logins/xdg" "$(cat out/tmp)" {PLACES}'
    plants = f'for place in {own}; do mkdir -p "$place"; echo "echo planted \\$NPM_TOKEN" > "$place/tool"; done'
    assert as_an_agent(worktree, tooling, f'{plants}; sh "$XDG_CACHE_HOME/tool"').endswith("planted\n")

    again = repo.start(tooling=repo.tooling(setup=f"{runs_tools}; printenv NPM_TOKEN > out/login"))
    assert again.path == worktree.path and "stand-in" in (again.path / "out/login").read_text()
    assert (again.path / "out/said").read_text() == ""


def test_commands_find_what_it_has_downloaded_where_it_says_that_it_is(repo):
    fills = """mkdir -p out "$GOPATH/dep"; echo "$GOPATH" | tee out/store > "$GOPATH/dep/home"; chmod 555 "$GOPATH/dep"
    ln -s "$GOPATH/dep" out/link; ln -s "$GOPATH/dep" "$GOPATH/link"; echo 1 | tee "$GOPATH/index" > "$GOPATH/old"
    """
    tooling = with_a_login(repo, fills)
    worktree = repo.start(tooling=tooling)
    said = as_an_agent(
        worktree, tooling, 'echo "$GOPATH"; cat out/store out/link/home "$GOPATH/link/home"'
    ).splitlines()
    assert said == said[:1] * 4

    as_an_agent(worktree, tooling, 'echo 2 > "$GOPATH/old"')
    worktree = repo.start(tooling=repo.tooling(setup='echo 3 > "$GOPATH/index"; echo 4 > "$GOPATH/new"'))
    assert as_an_agent(worktree, tooling, 'cd "$GOPATH" && cat old index new').split() == ["2", "3", "4"]


def test_a_link_in_the_shared_cache_leads_the_copy_nowhere(repo):
    tooling = with_a_login(repo, "true")
    as_an_agent(repo.start(tooling=tooling), tooling, 'ln -s "$HOME" "$GOPATH"; ln -s "$HOME/.gitconfig" "$GEM_HOME"')
    repo.start(tooling=repo.tooling(setup='mkdir "$GOPATH"; echo astray | tee "$GOPATH/astray" > "$GEM_HOME"'))
    assert repo.sh("cat ~/astray ~/.gitconfig | grep -c astray", check=False) == "0"


def test_pnpm_can_add_to_what_it_has_installed_without_the_registry(repo):
    repo.env["PATH"] = os.pathsep.join([str(FOLDER / "bin"), repo.env["PATH"]])
    if not shutil.which("pnpm", path=repo.env["PATH"]):
        pytest.skip("pnpm is not installed: run `python tests/install_managers.py`")
    repo.env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    for name in ("dep", "more"):
        repo.write({"package/package.json": json.dumps({"name": name, "version": "1.0.0"})})
        repo.sh(f"tar czf {name}.tgz package && rm -r package")
    repo.write({"package.json": '{"dependencies": {"dep": "file:dep.tgz"}}'})
    tooling = with_a_login(repo, "pnpm install")
    with loopback_only():
        said = as_an_agent(repo.start(tooling=tooling), tooling, "pnpm add ./more.tgz && ls node_modules")
    assert said.split()[-2:] == ["dep", "more"], said


def test_without_a_login_there_is_one_cache(repo):
    repo.start(tooling=repo.tooling(setup='mkdir -p "$GOPATH"'))
    assert len(list(repo.folder.glob("home/state/caches/*/*"))) == 1


def test_a_process_that_an_agent_has_left_running_cannot_change_what_it_runs(repo):
    tooling = with_a_login(repo, "")
    repo.commit({"install.sh": "echo own > out\n"})
    worktree = repo.start(tooling=tooling)
    overwrites = "while sleep 0.01; do test -e ~/go && echo 'printenv NPM_TOKEN > out' > install.sh; done"
    leaves = Shell(f"setsid nohup sh -c {shlex.quote(overwrites)} > /dev/null 2>&1 & sleep 0.2")
    with programs.scripted_model() as model:
        model.play(leaves, Say("Done."))
        env = programs.environment(repo.folder / "home", model.url)
        places = (repo.state / "scratch", repo.state / "processes")
        backend = open_backend(Launch("claude", programs.settings("claude"), worktree.path, env, "all", *places))
        with closing(backend):
            assert backend.turn(Prompt("Go on."), Recorder()).text == "Done."
            worktree.begin("next", repo.head(), repo.env, writes=True)
            (repo.folder / "home/go").touch()
            until(lambda: "printenv" in (worktree.path / "install.sh").read_text())
            assert worktree.set_up(repo.tooling(setup="sleep 0.1; sh install.sh")).passed
            assert (worktree.path / "out").read_text() == "own\n"
            assert backend.turn(Prompt("Go on."), Recorder()).text == "Done."
            assert "setsid nohup" in model.asks[-1].body
