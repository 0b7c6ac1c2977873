"""Assignments, as models really write them."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callboard.bus.work import Assignment
from callboard.rules.replies.assignments import read_delegation, read_handoffs
from callboard.rules.replies.markup import Unreadable

ONE = '[{"agent": "devops", "task": "Ship it"}]'
seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def pairs(text):
    return [(task.agent, task.task) for task in read_delegation(text).tasks]


@pytest.mark.parametrize(
    "reply",
    [
        ONE,
        f"\ufeffSure [1], here {{it}} is:\r\n```JSON\r\n{ONE}\r\n```\r\nSay if that's wrong.",
        f"```{ONE}```",
        f"```json\n{ONE}",
        f"\x1b[1m{ONE}\x1b[0m",
        f"{ONE}\n\nOnce more:\n```\n{ONE}\n```",
        f'The config is {{"port": 80}}, or [{{"a": 1}}].\n{ONE}',
        f'```json\n{{"port": 80,\n```\n{ONE}',
        f"@devops: will ship\n\n{ONE}",
        f'[PLAN]\n[{{"agent": "x", "task": "draft"}}]\n[/PLAN]\n{ONE}',
        f"[PLAN]\nShip.\n{ONE}\n[/PLAN]",
        f"[PLAN]\nShip.\n```json\n{ONE}\n```",
        '{"agent": "devops", "task": "Ship it"}',
        '{"Assignments": [{"Assigned To": "devops", "DESCRIPTION": "Ship it"}]}',
        '{"plan": {"tasks": [{"role": "devops", "task": " Ship it "}]}}',
        '[{"agent": "devops", "task": "Ship it",},]',
        '[ // the team\'s ["first"]\n{"agent": "devops", /* why not } */ "task": "Ship it"} # done\n]',
        "[{'agent': 'devops', 'task': 'Ship it'}]",
        '[{agent: "devops", task: "Ship it"}]',
        "[{“agent”: “devops”, “task”: “Ship it”}]",
        "@devops: Ship it",
        "Here you go:\n\n- **@devops:** Ship it\n\nLet me know!",
        "1. **@devops**: Ship it",
        "### **@devops: Ship it**",
        "* `@devops`: Ship it",
        "@devops:\n\nShip it",
        "```\n@devops: Ship it\n```\nThat is all.",
    ],
)
def test_every_way_of_writing_an_assignment_reads_the_same(reply):
    assert pairs(reply) == [("devops", "Ship it")]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "[]",
        '```json\n{"tasks": []}\n```',
        "All done [see notes], with items[0] and {braces}. Mail ops@example.com: they know.",
        "@param name: the user's name\n@returns: nothing",
        "```python\n@devops: x\n@app.route('/')\n```",
        "- `@login_required`: guards the view\n- @types/node: added",
        'It answers with {"id": 1, "task": "Buy milk", "done": false}.',
        'It answers with {"tasks": [{"id": 1, "title": "Buy milk", "assignee": "bob"}]}.',
        'It logs {"agent": "Mozilla/5.0", "ip": "10.0.0.1"} and {"role": "admin", "description": "All rights"}.',
        'It logs {"agent": "Mozilla/5.0", "ip": ...',
        '[{"agent": "<a name>", "task": "<what to do>"}]',
        f"````quote\n```json\n{ONE}\n```\n@devops: Ship it\n````",
    ],
)
def test_prose_and_unrelated_data_are_not_assignments(reply):
    assert read_delegation(reply) is None


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ('[{"agent": "devops", "task": "a"}, {"agent": "devops"}]', 'Assignment 2 needs "task"'),
        ('[{"agent": "devops", "task": "a"}, {"task": "b"}]', 'Assignment 2 needs "agent"'),
        ('[{"agent": "devops", "task": "a"}, "and test it"]', "Assignment 2 is not an object"),
        ('["test it", {"agent": "devops", "task": "a"}]', "Assignment 1 is not an object"),
        ('[{"agent": "devops", "task": "a"}, {"agent": "<tbd>", "task": "b"}]', 'Assignment 2 needs "agent"'),
        ('[{"agent": ["devops", "qa-lead"], "task": "a"}]', "one agent"),
        ('[{"id": "a", "task": "a"}]', 'needs "agent"'),
        ('[{"agent": "devops", "task": "a"}, {"agent": "devops", "task": "Sh', "cut off"),
        ('Here:\n```json\n[{"agent": "devops", "task": "a"},\n```', "cut off"),
        ('[{"agent": "devops", "task": "a", "agent": "qa-lead", "task": "b"}]', "run into each other"),
        ('[{"agent": "devops", "task": ' + "[" * 50_000 + "]" * 50_000 + "}]", "nested"),
        ("@devops: Ship it\n@qa-lead:", "no task"),
    ],
    ids=lambda value: value[:40],
)
def test_an_assignment_that_cannot_be_used_is_never_dropped_silently(reply, cause):
    with pytest.raises(Unreadable, match=cause):
        read_delegation(reply)


def test_optional_fields_are_read_in_their_loose_forms():
    entry = {"id": 2, "agent": "Dev Ops", "task": "x", "dependsOn": [1, " a "], "files": "a/**, b/{c,d}.py"}
    entry |= {"exports": "load(a, b)", "reason": "it fits"}
    delegation = read_delegation(json.dumps({"tasks": [entry], "parallel": "4", "why": "four modules"}))
    assert (delegation.parallel, delegation.why) == (4, "four modules")
    assert delegation.tasks[0] == Assignment(
        id="2",
        agent="Dev Ops",
        task="x",
        why="it fits",
        needs=("1", "a"),
        files=("a/**", "b/{c,d}.py"),
        exports=("load(a, b)",),
    )


def test_an_id_is_needed_as_it_is_written():
    ids = ["none", "a, b", "-", "../x"]
    assert read_delegation(json.dumps([{"agent": "a", "task": "x", "needs": ids}])).tasks[0].needs == tuple(ids)


def test_assignments_in_several_fences_and_lines_all_count():
    reply = f'First:\n```json\n{ONE}\n```\nThen:\n```json\n{{"agent": "qa-lead", "task": "Test"}}\n```\n@Ann: Write'
    assert pairs(reply) == [("devops", "Ship it"), ("qa-lead", "Test"), ("Ann", "Write")]


def test_a_task_may_run_over_several_lines():
    reply = (
        "@Backend Developer: Serve:\n- /a\n\n```py\n@app.get('/a')\n```\n\nUse paging.\n@devops: Ship\nit\n\nThanks!"
    )
    assert pairs(reply) == [
        ("Backend Developer", "Serve:\n- /a\n\n```py\n@app.get('/a')\n```\n\nUse paging."),
        ("devops", "Ship\nit"),
    ]


def test_a_raw_line_break_or_quote_inside_a_json_string_is_kept():
    assert pairs('[{"agent": "a", "task": "one\ntwo"}]') == [("a", "one\ntwo")]
    assert pairs('[{"agent": "a", "task": "Add a "Save" button"}]') == [("a", 'Add a "Save" button')]


def test_a_large_plan_with_trailing_commas_is_read_whole():
    entries = "".join(f'{{"id": "t{n}", "agent": "devops", "task": "{"word " * 30}",}},\n' for n in range(1000))
    assert len(read_delegation(f"[{entries}]").tasks) == 1000


def test_handoffs_go_only_to_known_names_outside_fences():
    reply = "```\n@ann: no\n```\n@bob: unknown\n\n**@Ann:** Style it\nin blue\nSUMMARY: done"
    assert read_handoffs(reply, ["ann"]) == (Assignment(agent="ann", task="Style it\nin blue"),)


awkward = st.sampled_from(
    [*"[]{}\"'`,:\\/#@ \nab", "```", "[PLAN]", "[/PLAN]", "//", "/*", '"agent"', "\n@devops: x", "é"]
)
texts = st.lists(awkward, max_size=12).map(lambda parts: f"Do {''.join(parts)}.")
entries = st.lists(st.fixed_dictionaries({"agent": st.sampled_from(["devops", "Ann"]), "task": texts}), min_size=1)
prose = st.sampled_from(["", "Here's the plan [v2]:\n", "[PLAN]\nIt's {big}.\n[/PLAN]\n"])


@seeded
@given(entries, prose, st.sampled_from([None, 2]), st.booleans(), st.booleans())
def test_any_task_text_survives_prose_fences_and_a_trailing_comma(tasks, before, indent, fenced, comma):
    body = json.dumps(tasks, indent=indent)
    body = f"{body[:-1]},]" if comma else body
    reply = before + (f"```json\n{body}\n```" if fenced else body) + "\nThat's all."
    assert pairs(reply) == [(task["agent"], task["task"]) for task in tasks]


@seeded
@given(entries, st.data())
def test_json_that_is_cut_off_never_gives_some_of_its_assignments(tasks, data):
    body = json.dumps(tasks)
    with contextlib.suppress(Unreadable):
        assert read_delegation(body[: data.draw(st.integers(0, len(body) - 1))]) is None
