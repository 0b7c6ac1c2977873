"""Text from agents is safe to show and to store."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callboard.text import Excerpt, Scrubber, clip, headline, printable, redact, secret_values

SECRETS = ("sk-abcdefgh-sk", "sk-abcdefgh-sk-longer", "hunter2hunter2")
PIECES = [*SECRETS, "sk-", "hunter2", " ", "é", "\r\n", "\x1b[1;31m", "\x1b]0;title\x07", "\x1b]8;;x\x1b\\", "\x1b(B"]


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("\x1b[1;31mred\x1b[0m", "red"),
        ("a\x1b]52;c;aGk=\x07b\x1b]8;;http://x\x1b\\c", "abc"),
        ("a\x9b2Jb\x1bPq\x1b\\c\x1bcd", "abcd"),
        ("one\r\n\ttwo\x00\x08\x7f", "one\n\ttwo"),
        ("left\u202eright\u2066", "leftright"),
        ("bad\udc80", "bad\ufffd"),
        ("\x1b]never closed\nnext line", "never closed\nnext line"),
        ("naïve 日本語 👩‍💻", "naïve 日本語 👩‍💻"),
    ],
)
def test_printable_keeps_the_words_and_drops_what_could_drive_a_terminal(raw, clean):
    assert printable(raw) == clean


def test_secrets_are_known_by_name_or_shape_and_ordinary_values_are_left():
    secret = {
        "OPENAI_API_KEY": "plain-value-1",
        "db_password": "correct horse",
        "AWS_SECRET_ACCESS_KEY": "/Kx9+abcDEF123ghiJKL456",
        "ANYTHING": "ghp_" + "a1" * 18,
    }
    ordinary = {
        "GIT_AUTHOR_NAME": "Somebody Else",
        "SSH_AUTH_SOCK": "/run/user/1000/agent",
        "GOOGLE_APPLICATION_CREDENTIALS": "/home/me/key.json",
        "GIT_CONFIG_KEY_0": "user.email",
        "MAX_OUTPUT_TOKENS": "10000000",
        "KEYBOARD_LAYOUT": "us-international",
        "USE_TOKEN": "disabled",
        "SHORT_KEY": "1234567",
    }
    found = secret_values({**secret, **ordinary, "DATABASE_URL": "postgres://app:p4ssw0rd!@db/app"})
    assert set(found) == {*secret.values(), "p4ssw0rd!"}


def test_a_password_that_is_an_ordinary_word_is_a_secret_only_in_its_context():
    secrets = secret_values({"DATABASE_URL": "postgres://app:postgres@db/app", "ADMIN_PASSWORD": "sunshine"})
    assert redact("Add postgres, for sunshine", secrets) == "Add postgres, for sunshine"
    shown = redact("postgres://app:postgres@db/app ADMIN_PASSWORD=sunshine", secrets)
    assert shown == "postgres://[redacted]/app [redacted]"
    assert secret_values({"A_PASSWORD": "xkqzvbnw", "B_PASSWORD": "supersecret"}) == ("supersecret", "xkqzvbnw")


def test_a_secret_that_contains_another_is_redacted_whole():
    assert redact("x sk-abcdefgh-sk-longer y", SECRETS) == "x [redacted] y"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.lists(st.integers(0, 150)))
def test_a_stream_is_scrubbed_the_same_wherever_it_is_split(text, cuts):
    scrubber = Scrubber(SECRETS)
    chunks = [text[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), None])]
    assert "".join(map(scrubber.feed, chunks)) + scrubber.flush() == redact(printable(text), SECRETS)


def test_a_stream_is_held_back_only_where_a_secret_may_begin():
    scrubber = Scrubber(SECRETS)
    assert [scrubber.feed("plain text, "), scrubber.feed("and hunt"), scrubber.feed("ing.")] == [
        "plain text, ",
        "and ",
        "hunting.",
    ]


def test_a_stream_that_repeats_a_secret_is_not_held_back_for_good():
    scrubber = Scrubber(["aaaaaaaa"])
    assert scrubber.feed("a" * 1003) == "[redacted]" * 125


@pytest.mark.parametrize("limit", [0, 1, 10, 40, 100, 999])
def test_clipped_text_fits_its_limit(limit):
    assert len(clip("x" * 1000, limit)) <= limit


def test_clipping_keeps_the_head_and_mostly_the_tail_and_says_what_is_missing():
    text = "START" + "x" * 5000 + "END"
    head, note, tail = clip(text, 500).split("\n")
    assert head.startswith("START")
    assert tail.endswith("END")
    assert len(tail) > len(head)
    assert f"{len(text) - len(head) - len(tail):,} characters" in note
    assert clip(text, len(text)) == text

    excerpt = Excerpt(500)
    for character in text:
        excerpt.add(character)
    assert str(excerpt) == clip(text, 500)


def test_clipping_cuts_between_lines():
    lines = [f"line {number} of the output" for number in range(1000)]
    assert len(set(clip("\n".join(lines), 500).split("\n")) - set(lines)) == 1


def test_a_headline_is_the_first_line_with_words_cut_between_them():
    assert headline("\n \r\n  \x1b[1mAdd   a limit\x1b[0m\nand more") == "Add a limit"
    assert headline("Add rate limiting to the orders endpoint", 24) == "Add rate limiting to…"
    assert headline("x" * 100, 10) == "x" * 9 + "…"
    assert headline("") == ""
