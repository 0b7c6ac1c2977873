"""Plans, reports and module maps."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callboard.bus.work import Module, Report
from callboard.rules.replies.assignments import read_delegation
from callboard.rules.replies.leads import Plan, read_words
from callboard.rules.replies.markup import Unreadable
from callboard.rules.replies.modules import read_modules
from callboard.rules.replies.reports import read_report
from callboard.rules.replies.verdicts import read_verdict

TASKS = '```json\n[{"agent": "devops", "task": "Ship"}]\n```'


def read_plan(reply):
    return read_words(reply, plans=True, asks=False).plan


@pytest.mark.parametrize(
    "reply",
    [
        f"[PLAN]\nA shop.\nTECH: Go\n[/PLAN]\n{TASKS}",
        "Here is my [PLAN] as asked.\r\n**[plan]**\r\nA shop.\r\nTECH: Go\r\n**[/Plan]**",
        "[PLAN]\nA draft.\n[/PLAN]\nBetter:\n[PLAN]A shop.\nTECH: Go[/PLAN]",
        f"[PLAN]\nA shop.\nTECH: Go\n\n{TASKS}",
        "[PLAN]\nA shop.\nTECH: Go\n@devops: Ship",
        "```\n[PLAN]\nA shop.\nTECH: Go\n[/PLAN]\n```",
    ],
)
def test_a_plan_is_read_without_its_assignments(reply):
    assert read_plan(reply) == Plan("A shop.\nTech stack: Go", "Go")


@pytest.mark.parametrize("reply", ["Which database?", "Then I will give a [PLAN]. Which one?", "See [plan](a.md)."])
def test_a_question_is_not_a_plan(reply):
    assert read_plan(reply) is None


def test_the_stack_is_one_line_however_it_is_marked():
    assert read_plan("[PLAN]\n- **Tech:** Go, SQLite\n- Build it\n[/PLAN]").tech == "Go, SQLite"
    assert read_plan("[PLAN]\nTECH:\n- Go\n- SQLite\n[/PLAN]").tech == "Go, SQLite"


def test_the_user_reads_a_leads_labels_as_plain_words_and_its_code_as_it_is():
    code = "```\n# SUMMARY: slow\n```"
    reply = f"**SUMMARY:** A shop.\n{code}\n- ENTRY_FILE: a.html\nPREVIEW_CMD: npm start\nPREVIEW_PORT: none"
    shown = f"A shop.\n{code}\n- Open: a.html\nStart it with: npm start"
    assert read_words(reply, plans=False, asks=False).remarks == shown
    assert read_words(f"[ANSWER]\n{reply}\n[/ANSWER]", plans=True, asks=False).answer == shown
    words = read_words("[PLAN]\nA shop.\nNOTE: No tax.\nTECH: none\n[/PLAN]", plans=True, asks=False)
    assert words.plan.text == "A shop.\nNote: No tax." and words.notes == ("No tax.",)


def test_a_reports_labelled_lines_are_read():
    reply = (
        "I wrote dist/a.html.\n\n**Summary:** A page\nwith a list.\n- EXPORTS: `load(a, b)` in x.py, Row\n"
        "ENTRY_FILE: `site/index.html`\npreview_cmd: npm run dev\nPREVIEW_PORT: 5173.\nPREVIEW: none"
    )
    assert read_report(reply) == Report(
        summary="A page\nwith a list.",
        exports=("`load(a, b)` in x.py", "Row"),
        entry_file="site/index.html",
        preview_cmd="npm run dev",
        preview_port=5173,
        html_paths=("dist/a.html", "site/index.html"),
    )


def test_exports_may_be_a_list():
    assert read_report("EXPORTS:\n- a, the first\n- b\n\nBye.").exports == ("a, the first", "b")


@pytest.mark.parametrize("port", ["0", "70000", "123456", "any", "<its port>"])
def test_a_port_that_is_none_is_dropped(port):
    assert read_report(f"PREVIEW_PORT: {port}").preview_port is None


def test_the_summary_falls_back_to_the_last_paragraph_and_is_bounded():
    assert read_report("First.\n\nLast one.\n\n```\ncode\n```\nEXPORTS: a").summary == "Last one."
    assert len(read_report("word " * 10_000).summary) == 2000


def module(name, *needs):
    return {"name": name, "responsibility": "x", "depends_on": needs}


def test_module_names_become_safe_slugs():
    reply = f"The map:\n```json\n{json.dumps({'modules': [module('../Café API', '--DB'), module('db')]})}\n```"
    assert read_modules(reply) == (
        Module(name="cafe-api", responsibility="x", depends_on=("db",)),
        Module(name="db", responsibility="x"),
    )


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        ([], "no module map"),
        ([module("<name>")], "no module map"),
        ([module("api"), module("API")], "Two modules"),
        ([module("api", "db")], "not in the map"),
        ([module("a", "b"), module("b", "a")], "cycle"),
        ([module("a", "a")], "cycle"),
        ([module("a"), {"name": "b"}], "Module 2"),
        ([module("..")], "Module 1"),
        ([module("lead")], "dev-lead"),
    ],
)
def test_a_faulty_module_map_is_refused_with_the_cause(modules, cause):
    with pytest.raises(Unreadable, match=cause):
        read_modules(json.dumps({"modules": modules}))


pieces = [
    *"[]{}\"'`:,\\\n a\0\ud800",
    '{"agent":"a","task":',
    '{"modules":[',
    "[PLAN]",
    "VERDICT: FAIL",
    "@a: ",
    "\\ud800",
]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from(pieces), max_size=20).map("".join))
def test_any_text_gives_a_value_that_can_be_stored_or_is_unreadable(text):
    for reader in (read_delegation, read_verdict, read_report):
        with contextlib.suppress(Unreadable):
            value = reader(text)
            assert value is None or type(value).model_validate_json(value.model_dump_json()) == value
