"""What is remembered between runs."""

import itertools
import subprocess
import sys

import pytest

from callboard.errors import CallboardError
from callboard.prompts import lessons
from callboard.prompts.lessons import Memories
from callboard.prompts.memory import Memory

ISSUE = "no error handling in fetch calls"
WRITER = f"""
import pathlib, sys
from callboard.prompts.memory import Memory
for n in range(int(sys.argv[3])):
    Memory(pathlib.Path(sys.argv[1])).flag("p", f"{{sys.argv[2]}}{{n}}", [{ISSUE!r}])
    print(flush=True)
"""


@pytest.fixture
def memory(tmp_path):
    return Memory(tmp_path / "home")


def writer(memory, name, count):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, memory.path.parent, name, str(count)], stdout=subprocess.PIPE
    )


def test_an_issue_is_taught_once_two_reviews_have_flagged_it(memory):
    for _ in range(2):
        memory.flag("p", "first", [ISSUE, f"qa-tests: {ISSUE}"])
    assert memory.recall("p").lessons == ()
    memory.flag("p", "second", ["qa-tests: The fetch call lacks error handling (api.js:12)."])
    assert memory.recall("p").lessons == (ISSUE,)


def test_a_lesson_leaves_its_project_only_when_it_recurs_in_another(memory):
    for key in "abc":
        memory.flag("p", key, [ISSUE])
    assert memory.recall("q").lessons == ()
    memory.flag("q", "a", [ISSUE])
    assert memory.recall("r").lessons == (ISSUE,)


def test_a_lesson_that_travels_has_only_the_words_that_its_projects_share(memory):
    memory.flag("p", "a", ["Missing input validation: acme_merger() trusts its price"])
    memory.flag("q", "a", ["Missing input validation: the form takes any age at all, even below zero"])
    assert memory.recall("r").lessons == ("Missing input validation",)


@pytest.mark.parametrize("other", ["no error handling in database calls", "no tests", "fetch calls are too slow"])
def test_different_issues_are_counted_apart(other):
    assert not lessons.alike(ISSUE, other)


def test_the_last_three_distinct_stacks_are_recalled(memory):
    for key, tech in enumerate(["C", "Go", "C++", "React, Vite", "", "vite and react"]):
        memory.completed("p", str(key), "A shop", tech)
    memory.completed("p", "0", "A shop", "C")
    assert memory.recall("q").preferences == ("vite and react", "C++", "Go") and len(memory.show().projects) == 6


def test_memory_is_bounded_and_a_new_lesson_can_still_rise():
    memories = Memories()
    words = ["".join(letters) for letters in itertools.product("bcfhk", repeat=3)]
    for word in words:
        memories = lessons.completed(memories, word, "A shop", word)
        for _ in range(3):
            memories = lessons.flag(memories, "p", [word])
    for _ in range(4):
        memories = lessons.flag(memories, "p", [ISSUE])
    assert [len(part) for _, part in memories] == [20, 10, 50, 100] and memories.patterns[0].text == ISSUE


def test_hubs_that_write_at_once_lose_nothing(memory):
    for process in [writer(memory, name, 20) for name in "abc"]:
        process.communicate()
    assert memory.show().patterns[0].count == 60


def test_a_killed_writer_leaves_a_whole_file_and_no_lock(memory):
    with writer(memory, "a", 100_000) as process:
        process.stdout.read(5)
        process.kill()
    memory.flag("p", "next", [ISSUE])
    assert memory.show().patterns[0].count >= 6 and memory.path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(("content", "cause"), [(b'{"version": 2}', "newer"), (b"{", "damaged"), (b"\xff", "damaged")])
def test_a_damaged_or_newer_file_is_kept_until_it_is_cleared(memory, content, cause):
    memory.path.parent.mkdir()
    memory.path.write_bytes(content)
    with pytest.raises(CallboardError, match=cause):
        memory.flag("p", "a", [ISSUE])
    assert memory.path.read_bytes() == content
    memory.clear()
    assert memory.show() == Memories()
