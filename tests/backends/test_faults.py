"""Providers' errors are told apart, and programs that misbehave end in a fault."""

import json
import os
import sys
import time

import pytest

from callboard.backends.faults import classify, exited
from callboard.config import BackendSettings
from support import programs
from support.conversations import Conversation


@pytest.fixture
def talk(tmp_path):
    conversation = Conversation(tmp_path, "claude", BackendSettings(), {"PATH": os.defpath, "HOME": str(tmp_path)})
    yield conversation
    conversation.close()


@pytest.mark.parametrize(
    ("message", "status", "fault"),
    [
        ("Not logged in · Please run /login", None, "login"),
        ("API key not valid. Please pass a valid API key.", 400, "login"),
        ("Credit balance is too low", 400, "quota"),
        ("You have reached your specified API usage limits. You will regain access on 2027-02-01.", 400, "quota"),
        ("This request would exceed your organization's monthly spend limit", 429, "quota"),
        ("Quota exceeded for metric: requests, limit: 0. Please retry in 21s.", 429, "quota"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus", 429, "quota"),
        ('{"error": {"type": "insufficient_quota", "message": "No."}}', 429, "quota"),
        ("You've hit your usage limit. Upgrade to Pro or try again in 2 hours.", 429, "rate_limit"),
        ("You exceeded your current quota, please check your plan and billing details.", 429, "quota"),
        ("Please check your plan and billing details. Please retry in 21.5s.", 429, "rate_limit"),
        ("Rate limit reached for this API key", None, "rate_limit"),
        ('{"error": {"code": 503, "message": "try later"}}', None, "server"),
        ("Overloaded", 529, "server"),
        ("Unable to connect to API (ECONNREFUSED)", None, "server"),
        ("prompt is too long: 250401 tokens", 400, "full"),
        ("Your input exceeds the context window of this model.", None, "full"),
        ("model not found", 404, "error"),
    ],
)
def test_a_fault_is_known_by_its_status_or_its_words(talk, message, status, fault):
    assert classify(talk.launch, message, status).fault == fault


@pytest.mark.parametrize(("words", "seconds"), [("in 1h2m3s", 3723), ("in 250ms", 0.25), ("after 2 minutes", 120)])
def test_a_rate_limit_lifts_when_its_message_says(talk, words, seconds):
    before = time.time()
    assert before + seconds <= classify(talk.launch, f"Try again {words}.", 429).retry_at <= time.time() + seconds


def test_a_usage_limit_whose_end_the_program_names_is_waited_for(talk):
    assert classify(talk.launch, "You've hit your limit", 429, time.time() + 3600).fault == "rate_limit"


@pytest.mark.parametrize(
    ("last_words", "fault"),
    [
        ("API Error: 529 Overloaded", "server"),
        ("litellm.RateLimitError: Too many requests", "rate_limit"),
        ("Usage limit reached", "quota"),
        ("Prompt is too long", "full"),
        ("FAILED test_connect - timed out with HTTP 503", "error"),
        ("API Error: 529\nIt is back.\nWorking.\nKeyError: 'name'", "error"),
    ],
)
def test_only_a_providers_words_at_a_commands_end_name_its_fault(talk, last_words, fault):
    assert exited(talk.launch, 1, last_words).fault == fault


def test_claude_code_is_alive_while_it_compacts(talk, tmp_path):
    compacting = json.dumps({"type": "system", "subtype": "status", "status": "compacting"})
    talk.open(settings=BackendSettings(program=scripted(tmp_path, f"read _; echo '{compacting}'")))
    talk.turn()
    assert talk.heard.said == [""]


def scripted(tmp_path, body):
    path = tmp_path / "scripted-program"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("kind", [*programs.PROGRAMS, "acp"])
def test_a_program_that_dies_at_its_start_is_quoted_and_one_that_is_absent_is_missing(talk, tmp_path, kind):
    def settings(path):
        return BackendSettings(acp=(path,)) if kind == "acp" else BackendSettings(kind=kind, program=path)

    talk.open(name="mine", settings=settings(scripted(tmp_path, "echo banner; echo unknown option >&2; exit 2"))).warm()
    answer = talk.turn()
    assert (answer.fault, answer.text) == ("error", "mine exited with code 2: unknown option")
    talk.open(settings=settings(str(tmp_path / "absent"))).warm()
    assert talk.turn().fault == "missing"


def test_a_message_of_an_unknown_shape_ends_the_turn_with_a_fault(talk, tmp_path):
    talk.open(settings=BackendSettings(program=scripted(tmp_path, """read _; echo '{"type": "result"}'; sleep 600""")))
    assert "cannot read" in talk.turn().text


SCRIPTED_ACP_AGENT = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
    results = {"initialize": {"protocolVersion": 1}, "session/new": {"sessionId": "one"}}
    if request["method"] == "session/prompt":
        size, stop = request["params"]["prompt"][0]["text"].split()
        chunk = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "x" * int(size)}}
        for update in (chunk, {"sessionUpdate": "usage_update", "used": 70, "size": 1000}):
            send(method="session/update", params={"sessionId": "one", "update": update})
        results["session/prompt"] = {"stopReason": stop}
    if "id" in request:
        send(id=request["id"], result=results[request["method"]])
"""


def test_the_barest_acp_agent_works_and_what_it_lacks_is_a_named_fault(talk):
    talk.open(name="bare", settings=BackendSettings(acp=(sys.executable, "-c", SCRIPTED_ACP_AGENT)))
    answer = talk.turn("3 end_turn")
    assert (answer.text, answer.usage.input_tokens, answer.usage.cost_usd) == ("xxx", 70, None)
    assert talk.turn("3 max_tokens").text == "bare stopped early: max tokens."
    assert talk.turn("3 end_turn").fault == "conversation"
    talk.heard.memo = ""
    talk.open()
    assert talk.turn("3000000 end_turn").fault == "too_large"
    talk.heard.memo = ""
    talk.open(model="large")
    assert "offers no choice of model" in talk.turn("3 end_turn").text
