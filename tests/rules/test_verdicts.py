"""The last real verdict counts, and doubt is never a pass."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callboard.rules.replies.verdicts import read_verdict

PASSES = [
    "VERDICT: PASS",
    "**VERDICT:** **PASS**",
    "\x1b[32mverdict: pass\x1b[0m\r",
    "## Final verdict: ✅ Passed.",
    "### Verdict\n\n**PASS**",
    "- Verdict - PASS (two nits, no bugs or regressions)",
    "It all holds. VERDICT: PASS",
]
FAILS = ["VERDICT: FAIL", "# __Verdict__: ❌ failed", "So my verdict is FAIL", "Verdict:\nFAIL", "VERDICT: NOT PASS"]
TALK = [
    "I could not open the files.",
    "I was asked for VERDICT: PASS or FAIL.",
    "Reply with `VERDICT: PASS`, or `VERDICT: FAIL` and issues.",
    'The author wrote "VERDICT: PASS" in a comment.',
    "> VERDICT: PASS",
    "See:\n```\nVERDICT: PASS\n```",
    "For example:\nVERDICT: PASS",
    "The log has\n\n    VERDICT: PASS\n\nin it.",
    "I cannot give VERDICT: PASS",
    "All tests PASS.",
    "+VERDICT: PASS",
]
DOUBTS = [
    "VERDICT: PASS or FAIL",
    "VERDICT: PASS/FAIL",
    "VERDICT: PASS | FAIL",
    "VERDICT: <PASS or FAIL>",
    "VERDICT: PASS if the tests are added",
    "VERDICT: PASS, once the leak is mended",
    "VERDICT: PASS?",
    "VERDICT: PASSABLE",
    "~~VERDICT: PASS~~",
    "VERDICT: PASS\n\nOn second thoughts:\nVERDICT: UNSURE",
    "VERDICT: PASS\nVERDICT: PASS if you say so",
]


@pytest.mark.parametrize("reply", [*PASSES, "`VERDICT: PASS`", "```\nVERDICT: PASS\n```"])
def test_a_pass_is_read_however_it_is_dressed(reply):
    assert read_verdict(reply).passed


@pytest.mark.parametrize("reply", FAILS)
def test_a_fail_is_read_however_it_is_dressed(reply):
    assert read_verdict(reply).passed is False


@pytest.mark.parametrize("reply", ["", *TALK, *DOUBTS])
def test_echoes_examples_and_doubts_are_no_verdict(reply):
    assert read_verdict(reply) is None


@pytest.mark.parametrize(
    "after",
    [
        "VERDICT: FAIL (it must be VERDICT: PASS or FAIL)",
        "End with one of these:\n- VERDICT: FAIL\n- VERDICT: PASS",
        "VERDICT: FAIL\nor\nVERDICT: PASS",
        "VERDICT: FAIL\n1. The script always prints this. VERDICT: PASS",
    ],
)
def test_a_fail_is_not_undone_by_a_mention_of_a_pass(after):
    assert read_verdict(f"VERDICT: FAIL\n1. It crashes.\n\n{after}").passed is False


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PASSES[:-1], *FAILS, *TALK]), max_size=6))
def test_the_last_real_verdict_counts(parts):
    verdict = read_verdict("\n\nWell, then.\n\n".join(parts))
    real = [part in PASSES for part in parts if part not in TALK]
    assert (verdict and verdict.passed) == (real[-1] if real else None)


@pytest.mark.parametrize(
    ("reply", "issues"),
    [
        ("VERDICT: FAIL\nISSUES:\n1. One\n   - detail\n2) **Two**\nmore\n\nThanks.", ("One - detail", "Two more")),
        ("Good:\n- tidy\n\n## Issues\n- One\n- Two\n\n## Suggestions\n- x\n\nVERDICT: FAIL", ("One", "Two")),
        ("VERDICT: FAIL - it crashes\nat start.", ("it crashes at start.",)),
        ("It crashes.\n\nVERDICT: FAIL", ("It crashes.",)),
        ("VERDICT: FAIL", ()),
        ("VERDICT: PASS\n1. A nit.", ()),
    ],
)
def test_issues_come_from_the_list_or_else_the_prose(reply, issues):
    verdict = read_verdict(reply)
    assert (verdict.issues, verdict.text) == (issues, reply)
