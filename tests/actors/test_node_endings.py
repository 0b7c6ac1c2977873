"""A run ends, or the node closes, while the node is getting a worktree ready for a turn that will now never come."""

import threading

import pytest

from callboard.actors.node.process import Node
from callboard.actors.node.worktrees import SameRepository
from callboard.bus.jobs import Lease, Turn, Vacate
from callboard.bus.work import Brief, RunConfig
from callboard.config import load_settings
from callboard.workspace.records import held_paths
from support.project import until


@pytest.mark.parametrize("ending", ["the run, at once", "the run, during the checkout", "the node"])
def test_getting_ready_ends_with_no_crash_and_keeps_no_seat(project, caplog, ending):
    began = project.stage / "began"
    project.commit({".gitattributes": "notes.txt filter=slow\n"})
    waits = f"touch {began}; until test -e {project.stage}/cue-go; do sleep .1; done; cat"
    project.git("config", "filter.slow.smudge", waits)
    places = project.places
    node = Node("local", places.socket, project.repo, places.node, SameRepository())
    node.peer.start()
    about = {"id": "j", "run": "r", "reply_to": "gate", "agent": "reviewer", "seat": "r/gate", "conversation": "c"}
    turn = Turn(commit=project.head(), step="review", role="reviewer", area="", template="", brief=Brief(), **about)
    config = RunConfig(settings=load_settings(project.repo, project.env))
    node.heard(Lease(id="", job=turn, config=config, env=project.env, ahead=True))
    if ending != "the run, at once":
        until(began.exists)
    if ending != "the node":
        node.heard(Vacate(run="r", for_good=True))
        project.cue()
    node.close()
    project.cue()
    until(lambda: all(thread.name != turn.agent for thread in threading.enumerate()))
    assert not caplog.records
    assert list(held_paths(places.node / "worktrees")) == (["r/gate"] if ending == "the node" else [])
