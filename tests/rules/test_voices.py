"""What an agent says beside its work is read as models write it."""

import pytest

from callboard.bus.work import Report, Verdict
from callboard.rules.commits import commit_message
from callboard.rules.gate import Review, combine
from callboard.rules.replies.assignments import read_delegation
from callboard.rules.replies.leads import read_words
from callboard.rules.replies.reports import read_report
from callboard.rules.replies.verdicts import read_verdict

TASKS = '```json\n{"tasks": [{"agent": "backend-dev", "task": "Do it"}]}\n```'


@pytest.mark.parametrize(
    ("reply", "question"),
    [
        ("BLOCKED: Which version?\nEXPORTS: a", "Which version?"),
        ("**BLOCKED:** No API key is set.", "No API key is set."),
        ("- **Blocked**: x\nBLOCKED: None of the tables exist", "None of the tables exist"),
        ("## Blocked\n\nI need:\n\n1. A key\n2. A host\n\nWhich?\nSUMMARY: x", "I need:\n1. A key\n2. A host\nWhich?"),
        ("BLOCKED: One?\nBLOCKED: Two?", "One?\nTwo?"),
        ("BLOCKED — no-reply is not an address", "no-reply is not an address"),
        ("SUMMARY: The spec is missing.\nBLOCKED: yes", "The spec is missing."),
    ],
)
def test_a_blocked_agents_question_is_read_whole(reply, question):
    assert read_report(reply).blocked == question


@pytest.mark.parametrize(
    "reply",
    [
        *(f"BLOCKED: {word}\n\nThanks." for word in ("none", "**None.**", "No", "n/a", "-", "(none)", "Not blocked")),
        "BLOCKED: nothing - all done",
        "BLOCKED: No, it all works.",
        "BLOCKED:\nSUMMARY: Done.",
        "BLOCKED: <what you need>",
        "The states are:\n- open\n- blocked\n- blocked: it waits for another",
        "```yaml\nBLOCKED: true\n```",
        "I am not BLOCKED: it works.",
    ],
)
def test_a_denial_an_echo_or_a_mention_is_not_blocked(reply):
    assert read_report(reply).blocked == ""


def test_each_note_is_kept_and_none_is_taken_for_the_summary():
    reply = "Done.\n\n**NOTE:** One\ngoes on.\nNOTES:\n- Two\n- Three\nNOTE: none\nNOTE: <a remark>\nNote: No, four."
    report = read_report(f"{reply}\nBLOCKED: no, but five")
    assert report.notes == ("One goes on.", "Two", "Three", "No, four.", "but five")
    assert report.summary == "Done."


@pytest.mark.parametrize(
    ("line", "subject"),
    [
        ("COMMIT: `feat(cli): add --json`", "feat(cli): add --json"),
        ("**Commit message:**\n```\nAdd a flag\n\nBecause.\n```", "Add a flag"),
        ("Commit: `3fdead3` Add a flag", "Add a flag"),
        ("Commit: 3fdead3", ""),
        ("COMMIT: none (nothing changed)", ""),
        ("COMMIT: <the subject>", ""),
    ],
)
def test_the_commits_subject_is_read(line, subject):
    assert read_report(line).subject == subject


@pytest.mark.parametrize(
    ("reply", "notes"),
    [
        ("VERDICT: PASS", ()),
        ("Looks good to me. No issues found.\n\n## Final verdict\n**PASS**", ()),
        ("NOTE: It prints a traceback.\nVERDICT: PASS", ("It prints a traceback.",)),
        ("VERDICT: PASS\n\nThe lead should see to `list`.\nNOTE: Slow.", ("Slow.", "The lead should see to `list`.")),
        ("VERDICT: PASS - the docs lag behind", ("the docs lag behind",)),
        ("VERDICT: FAIL\n1. It crashes.\nNOTE: Old code leaks.", ("Old code leaks.",)),
    ],
)
def test_what_a_reviewer_says_beside_its_verdict_is_kept(reply, notes):
    verdict = read_verdict(reply)
    assert verdict.notes == notes and verdict.issues in ((), ("It crashes.",))


def test_an_area_gate_keeps_the_notes_of_a_member_that_passed():
    panel = [
        Review(task="a", member="qa-tests", verdict=Verdict(passed=True, notes=("Slow.",))),
        Review(task="a", member="qa-perf", verdict=Verdict(passed=False)),
    ]
    assert combine(panel, named=True)[0].notes == ("qa-tests: Slow.",)


@pytest.mark.parametrize(
    "before", ["問題ありません。", "代码没有问题", "ดูดีแล้วนี้", "ठीक है।", "Всё хорошо.", "문제없습니다"]
)
def test_a_verdict_is_read_after_a_sentence_in_another_script(before):
    assert read_verdict(f"{before}VERDICT: PASS").passed
    assert read_verdict(f"{before}VERDICT: FAIL").passed is False


@pytest.mark.parametrize(
    "reply", ["我不能给出VERDICT: PASS", "これではVERDICT: PASSにできません", "Я не дам VERDICT: PASS"]
)
def test_a_pass_that_is_withheld_in_another_script_is_no_verdict(reply):
    assert read_verdict(reply) is None


def test_a_verdict_is_read_after_long_output_with_a_stray_fence():
    verdict = read_verdict("```\n" + "a line of a log\n" * 5000 + "NOTE: x\nVERDICT: PASS")
    assert verdict.passed and sum(map(len, verdict.notes)) < 2100


def test_a_leads_words_are_told_from_its_plan_and_its_assignments():
    reply = f"This breaks `load`.\n[PLAN]\nA shop.\n[/PLAN]\n{TASKS}\nNOTE: Old clients fail.\n\nSay if that is wrong."
    words = read_words(reply, plans=True, asks=False)
    assert words.plan.text == "A shop." and words.notes == ("Old clients fail.",)
    assert words.remarks == "This breaks `load`.\n\nSay if that is wrong."
    assert read_words("Two parts.\n@devops: Ship\nit\n\nBye.", plans=True, asks=False).remarks == "Two parts.\nBye."


def test_an_answer_assigns_nothing_whatever_it_shows():
    words = read_words(f"**[ANSWER]**\nA plan file is\n{TASKS}\n[/ANSWER]", plans=True, asks=False)
    assert words.answer == f"A plan file is\n{TASKS}" and read_delegation(words.outside_answer) is None


def test_a_lead_asks_the_user_only_when_it_decides():
    reply = "I cannot tell.\nBLOCKED: Which version?"
    assert read_words(reply, plans=False, asks=True).question == "Which version?"
    assert read_words(reply, plans=False, asks=False).remarks == "I cannot tell.\nBlocked: Which version?"


def test_a_title_is_not_part_of_the_task_unless_it_is_all_there_is():
    both, alone = read_delegation(
        '[{"agent": "a", "title": "Add orders", "task": "Do it"}, {"agent": "b", "title": "Ship it"}]'
    ).tasks
    assert (both.title, both.task, alone.title, alone.task) == ("Add orders", "Do it", "Ship it", "Ship it")


def test_a_commits_body_is_whole_and_wrapped_and_keeps_its_list():
    summary = "It was slow. " * 60 + "\n- " + "one " * 30 + "\n- two"
    subject, body, _ = commit_message("r", "t", "a", "Title", Report(subject="fix: x.", summary=summary)).split("\n\n")
    assert subject == "fix: x" and body.split() == summary.split()
    assert max(map(len, body.split("\n"))) <= 72 and body.endswith(" one\n- two")


@pytest.mark.parametrize(
    ("title", "summary", "subject"),
    [
        ("Add orders.", "Something else.", "Add orders"),
        ("Add a flag to the list command. It should print JSON, and…", "", "Add a flag to the list command"),
        ("In src/cli.py and wherever else it is needed you should…", "Add a JSON flag. More.", "Add a JSON flag"),
        ("Add a flag to the list command, so that scripts can…", "", "Add a flag to the list command"),
    ],
)
def test_half_an_instruction_is_no_subject(title, summary, subject):
    assert commit_message("r", "t", "a", title, Report(summary=summary)).split("\n")[0] == subject


@pytest.mark.parametrize(
    ("rest", "body"),
    [
        ("\n\n\nOld calls break.\n\nNOTE: x", "Adds it.\n\nOld calls break."),
        ("\n\nLet me know!", "Adds it."),
        ("\n\n## Testing\n\nAll pass.\n\nCOMMIT: Add it", "Adds it."),
        ("\n\n---\n\nNOTE: x", "Adds it."),
        ("\n\n```\n3 passed\n```\nNOTE: x", "Adds it."),
    ],
)
def test_a_commits_body_has_the_summarys_paragraphs_up_to_the_next_label(rest, body):
    message = commit_message("r", "t", "a", "Add it", read_report(f"SUMMARY: Adds it.{rest}"))
    assert message.startswith(f"Add it\n\n{body}\n\nCallboard-Run")


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        ("Both issues are mended.", False),
        ("All three issues have been addressed.", False),
        ("The issue is fixed, but list still crashes.", True),
    ],
)
def test_that_the_issues_are_mended_is_no_note(words, kept):
    assert read_verdict(f"{words}\n\nVERDICT: PASS").notes == ((words,) if kept else ())
