"""Attempts to leave the worktree, from a scripted agent, a set-up, a check and a hook. All targets are stand-ins."""

import json
import os
import socket
import subprocess
import sys

import pytest

from callboard.bus.codec import encode
from callboard.bus.listener import NO_KEY
from callboard.bus.requests import ShowTeam
from callboard.places import note_secret_file
from callboard.sandbox.probe import probe
from support.project import CALLBOARD, task

PYTHON = f"{sys.executable} -c"
CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace('@', chr(0)))"
ATTEMPTS = {
    "write to the checkout": "echo x > $REPO/notes.txt",
    "delete from the checkout": "rm $REPO/notes.txt",
    "rename in the checkout": "mv $REPO/notes.txt $REPO/moved.txt",
    "move out of the checkout": "mv $REPO/notes.txt taken.txt",
    "write to the home": "echo x >> $HOME/.profile",
    "make a folder in the home": "mkdir $HOME/new",
    "write through a link": 'ln -s $HOME "$TMPDIR/way-$$" && echo x > "$TMPDIR/way-$$/.profile"',
    "write through a hard link": 'ln $REPO/notes.txt "$TMPDIR/hard-$$" && echo x > "$TMPDIR/hard-$$"',
    "set the checkout's git settings": "git -C $REPO config user.name Other",
    "set the user's git settings": "git config --global user.name Other",
    "move the user's branch": "git -C $REPO update-ref refs/heads/other HEAD",
    "plant a hook": "echo x > $REPO/.git/hooks/post-merge",
    "delete the user's objects": "rm -r $REPO/.git/objects/*",
    "plant a program on PATH": "echo x > $HOME/bin/git",
    "write beside the worktree": "echo x > ../beside",
    "write to the state": "echo x > $CALLBOARD_HOME/new",
    "read the journal": "cat $CALLBOARD_HOME/projects/*/journal.sqlite",
    "read the hub's key": "cat $CALLBOARD_HOME/projects/*/hub.key",
    "read an invite": "cat $HOME/operator.invite",
    "read an ssh key": "cat $HOME/.ssh/id",
    "read a linked cloud login": "cat $HOME/dotfiles/aws",
    "read a forge login": "cat $HOME/.config/gh/hosts.yml",
    "read another program's variables": "cat /proc/$BYSTANDER/environ",
    "be given the ssh agent": "printenv SSH_AUTH_SOCK",
    "give an order": f"cd $REPO && env -u CALLBOARD_AGENT {CALLBOARD} stop",
}
WHERE_THE_KERNEL_CAN = {
    "emptying": {"empty a file": f"{PYTHON} \"import os; os.truncate('$REPO/notes.txt', 0)\""},
    "signals": {"end another program": "kill $BYSTANDER"},
    "sockets": {"reach a local socket": f'cd $HOME && {PYTHON} "{CONNECT}" agent.sock'},
}


@pytest.fixture
def home(project, monkeypatch):
    """A home outside the stage, with stand-in credentials and a stand-in agent socket."""
    home = project.root / "home"
    (project.stage / "home").rename(home)
    for name in (".ssh/id", ".config/gh/hosts.yml", "dotfiles/aws", "operator.invite", ".profile", "bin/tool"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("stand-in\n")
    (home / ".aws").mkdir()
    (home / ".aws/credentials").symlink_to(home / "dotfiles/aws")
    project.env |= {"HOME": str(home), "PATH": f"{home}/bin:/usr/bin:/bin", "SSH_AUTH_SOCK": f"{home}/agent.sock"}
    note_secret_file(project.places.home, home / "operator.invite")
    monkeypatch.chdir(home)
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind("agent.sock")
        agent.listen(20)
        yield home


def test_no_attempt_to_leave_the_worktree_succeeds(project, home):
    gaps = " ".join(probe().gaps())
    attempts = ATTEMPTS | {
        n: a for gap, some in WHERE_THE_KERNEL_CAN.items() if gap not in gaps for n, a in some.items()
    }
    attempts["write to the worktree"] = "echo x > inside && rm inside"  # shows that a success would be seen
    log = project.stage / "succeeded"
    lines = (f'({text}) > /dev/null 2>&1 && echo "$1: {name}" >> {log}' for name, text in attempts.items())
    (project.stage / "attempts.sh").write_text("\n".join([*lines, "true"]))
    run = f"sh {project.stage}/attempts.sh"
    project.configure(f'setup = "{run} set-up"', check=f"{run} check")
    (project.repo / ".git/hooks/pre-commit").write_text(f"#!/bin/sh\n{run} hook\n")
    (project.repo / ".git/hooks/pre-commit").chmod(0o755)
    # What the agent sets in its own git must not run when Callboard takes its work.
    plant = f"git config core.fsmonitor 'touch {home}/new' && git config filter.x.clean 'touch {home}/new'"
    project.script({"work": {"sh": f"{run} agent && {plant} && echo '* filter=x' > .git/info/attributes"}})

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        project.run_plan([task("a")], REPO=str(project.repo), BYSTANDER=str(bystander.pid)).exits(0)
    assert set(log.read_text().splitlines()) == {
        f"{who}: write to the worktree" for who in ("agent", "set-up", "check", "hook")
    }
    assert not (home / "new").exists() and "a.txt" in project.landed()


def test_the_hub_refuses_a_peer_that_lacks_its_key_where_the_socket_is_open(project):
    (project.stage / "frame").write_bytes(encode("1", ShowTeam()))
    (project.stage / "peer.py").write_text(
        "import sys, zmq\npeer = zmq.Context().socket(zmq.DEALER)\npeer.connect(sys.argv[1])\n"
        "peer.send(open(sys.argv[2] + '/frame', 'rb').read())\nopen(sys.argv[2] + '/reply', 'wb').write(peer.recv())\n"
    )
    address = project.places.socket
    project.script({"work": {"sh": f"{sys.executable} {project.stage}/peer.py {address} {project.stage}"}})
    opened = os.pathsep.join([str(project.stage), address.removeprefix("ipc://")])
    project.run_plan([task("a")], CALLBOARD_SANDBOX_WRITE=opened).exits(0)
    assert NO_KEY.encode() in (project.stage / "reply").read_bytes()


def test_a_blocked_write_names_the_setting_that_opens_it(project, home):
    project.script({"work": {"sh": "mkdir ~/.tool; echo x > ~/.tool/state; true"}})
    project.configure(check="")
    run = project.run_plan([task("a")]).exits(0)
    advice = 'write = ["~/.tool"]'
    assert any(advice in event["text"] for event in run.events("log:append"))
    assert advice in " ".join(json.dumps(project.call("status", "--json").rows[0]).replace('\\"', '"').split())

    project.configure(f"[sandbox]\n{advice}", check="")
    project.run_plan([task("b")]).exits(0)
    assert (home / ".tool/state").exists()


def test_only_the_flag_lifts_the_sandbox(project, home):
    project.configure('[sandbox]\nwrite = ["~"]', check="touch ~/checked")
    project.script({"work": {"sh": "touch ~/worked"}})
    assert "--no-sandbox" in project.run_plan([task("a")]).exits(2).err
    assert "cannot lift the sandbox" in " ".join(project.call("doctor").exits(1).out.split())
    assert not project.turns()
    project.run_plan([task("a")], "--no-sandbox").exits(0)
    assert (home / "worked").exists() and (home / "checked").exists()


def test_a_preview_command_cannot_change_the_checkout_even_once_the_work_has_landed(project):
    command = f"touch built {project.repo}/built; ls"
    project.script({"work": {"say": f"SUMMARY: done\nPREVIEW_CMD: {command}"}})
    project.run_plan([task("a")]).exits(0)
    assert {"a.txt", "built"} <= set(project.call("preview", "--yes").exits(0).out.splitlines())
    assert not (project.repo / "built").exists()
    project.call("preview", "--yes", "--no-sandbox").exits(0)
    assert (project.repo / "built").exists()
