"""External agents, on processes and transcripts that these tests make in a temporary home."""

import psutil
import pytest

from callboard.console import external
from callboard.console.external import Externals
from callboard.console.transcripts import Transcript
from support.elsewhere import Elsewhere, said


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(external, "SCAN_SECONDS", 0)
    with Elsewhere(tmp_path / "home") as made:
        yield made


@pytest.fixture
def externals(elsewhere, tmp_path):
    return Externals({"HOME": str(elsewhere.home), "CALLBOARD_HOME": str(tmp_path / "state")})


def pairs(update):
    return {agent.pid: agent.id for agent in update.agents}


def test_a_conversation_is_followed_in_full_until_its_process_ends(elsewhere, externals, tmp_path):
    process = elsewhere.start(tmp_path / "my shop")
    path = elsewhere.write(tmp_path / "my shop", "one", said("user", "Add a cart"))
    first = externals.update()
    assert pairs(first) == {process.pid: "one"}
    assert [entry.text for entry in first.entries[f"{process.pid} one"]] == ["Add a cart"]
    assert externals.update() is None

    long = "word " * 50_000
    with path.open("a") as file:
        file.write(said("assistant", [{"type": "text", "text": long}]))
    assert [entry.text for entry in externals.update().entries[f"{process.pid} one"]] == [long]

    process.kill()
    process.wait()
    assert externals.update().agents == ()


def test_a_process_with_no_transcript_in_this_home_is_left_out_and_unread(elsewhere, externals, tmp_path, monkeypatch):
    shown, _ = elsewhere.start(tmp_path / "shop"), elsewhere.start(tmp_path / "blog")
    elsewhere.write(tmp_path / "shop", "one", said("user", "hello"))
    read, cmdline = set(), psutil.Process.cmdline
    monkeypatch.setattr(psutil.Process, "cmdline", lambda process: read.add(process.pid) or cmdline(process))
    monkeypatch.setattr(psutil.Process, "environ", lambda _: pytest.fail("an environment was read"))
    assert pairs(externals.update()) == {shown.pid: "one"}
    assert read == {shown.pid, psutil.Process().pid}


def test_callboards_own_agents_and_other_programs_are_left_out(elsewhere, externals, tmp_path):
    worktree = tmp_path / "state/projects/shop/node/worktrees/a"
    for folder, name in ((worktree, "claude"), (tmp_path / "shop", "vim")):
        elsewhere.start(folder, name=name)
        elsewhere.write(folder, name, said("user", "hello"))
    assert externals.update().agents == ()


def test_a_conversation_that_ended_before_the_process_began_is_not_taken_for_its_own(elsewhere, externals, tmp_path):
    elsewhere.write(tmp_path / "shop", "old", said("user", "hello", ago=3600), ago=3600)
    elsewhere.start(tmp_path / "shop")
    assert externals.update().agents == ()


def test_two_processes_in_one_folder_get_a_conversation_each(elsewhere, externals, tmp_path):
    resumed, fresh = elsewhere.start(tmp_path / "shop", "--resume", "aaa"), elsewhere.start(tmp_path / "shop")
    elsewhere.write(tmp_path / "shop", "bbb", said("user", "new"))
    elsewhere.write(tmp_path / "shop", "aaa", said("user", "old", ago=3600))
    assert pairs(externals.update()) == {resumed.pid: "aaa", fresh.pid: "bbb"}


def test_a_conversation_resumed_in_another_folder_is_found_where_it_began(elsewhere, externals, tmp_path):
    process = elsewhere.start(tmp_path / "blog")
    lines = said("user", "old", ago=3600) + said("user", "new", cwd=str(tmp_path / "blog"))
    elsewhere.write(tmp_path / "shop", "one", lines)
    assert pairs(externals.update()) == {process.pid: "one"}


def test_one_speakers_words_within_ten_seconds_share_a_block(elsewhere, tmp_path):
    turns = [("user", 100), ("assistant", 99), ("assistant", 90), ("assistant", 88), ("user", 87)]
    path = elsewhere.write(tmp_path, "one", "".join(said(speaker, "x", ago=ago) for speaker, ago in turns))
    blocks = [entry.block for entry in Transcript(path).read()]
    assert [sorted(set(blocks)).index(block) for block in blocks] == [0, 1, 1, 2, 3]


def test_only_what_was_said_is_read_and_half_a_line_waits(elsewhere, tmp_path):
    call = {"type": "tool_use", "name": "Write", "input": {"file_path": "cart.py", "content": "x"}}
    result = {"type": "tool_result", "content": "written"}
    noise = '{"type": "cost-state"}\nnot json\n[1]\n\n' + said("user", "hidden", isMeta=True)
    last = said("assistant", "\x1b[31mDone")
    path = elsewhere.write(tmp_path, "one", noise + said("assistant", [call]) + said("user", [result]) + last[:20])
    transcript = Transcript(path)
    assert [(entry.kind, entry.text) for entry in transcript.read()] == [("tool", "Write cart.py")]
    with path.open("a") as file:
        file.write(last[20:])
    assert [entry.text for entry in transcript.read()] == ["Done"]


def test_a_short_second_process_does_not_take_the_place_of_the_first(elsewhere, externals, tmp_path):
    live = elsewhere.start(tmp_path / "shop")
    elsewhere.write(tmp_path / "shop", "aaa", said("user", "live"))
    assert pairs(externals.update()) == {live.pid: "aaa"}
    elsewhere.write(tmp_path / "shop", "bbb", said("user", "short, and over"))
    assert externals.update() is None
