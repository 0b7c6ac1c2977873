"""Any command can be an agent."""

import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from callboard.bus.work import Usage
from callboard.config import BackendSettings
from support.conversations import Conversation


@pytest.fixture
def agent(tmp_path):
    def make(script, program="sh"):
        settings = BackendSettings(command=(program, "-c", script))
        return Conversation(tmp_path, "mine", settings, {"PATH": os.environ["PATH"], "HOME": str(tmp_path)})

    return make


def test_the_prompt_goes_in_whole_and_only_standard_output_is_the_reply(agent):
    talk = agent('echo thinking >&2; cat; printf "%s %s %s" "$CALLBOARD_STEP" "$CALLBOARD_BUDGET_USD" "$PWD"')
    answer = talk.turn("é" * 300_000, env={"CALLBOARD_STEP": "work"}, budget_usd=1.5)
    assert (answer.fault, answer.text) == (None, "é" * 300_000 + f"work 1.5 {talk.worktree}")
    assert "thinking" in "".join(talk.heard.said)
    assert not talk.heard.memo


def test_a_failed_turn_says_why_and_still_counts_its_spend(agent):
    answer = agent("""echo '{"cost_usd": 0.25}' > "$CALLBOARD_USAGE_FILE"; echo no disk >&2; exit 7""").turn()
    assert (answer.fault, answer.text, answer.usage.cost_usd) == ("error", "mine exited with code 7: no disk", 0.25)


@pytest.mark.parametrize(
    ("written", "usage"),
    [
        (
            '\ufeff{"input_tokens": 5, "output_tokens": 2.0, "cost_usd": 0}\r\n',
            Usage(input_tokens=5, output_tokens=2, cost_usd=0),
        ),
        ('{"input_tokens": -5, "output_tokens": 3, "cost_usd": -1}', Usage(output_tokens=3)),
        ('{"input_tokens": true, "output_tokens": "9", "cost_usd": NaN}', Usage()),
        ('{"input_tokens": 1e999, "cost_usd": null}', Usage()),
        ("[1, 2]", Usage()),
        ("{torn", Usage()),
    ],
)
def test_only_real_amounts_in_the_usage_file_count_and_only_for_their_turn(agent, written, usage):
    talk = agent('read -r first || exit 0; cat > "$CALLBOARD_USAGE_FILE"')
    assert talk.turn(f"\n{written}").usage == usage
    assert talk.turn("").usage == Usage()


def test_closing_cancels_the_turn_and_counts_its_spend(agent):
    talk = agent("""echo '{"input_tokens": 9}' > "$CALLBOARD_USAGE_FILE"; echo started; sleep 600""")
    backend = talk.open()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(talk.turn)
        assert talk.heard.heard.wait(30)
        backend.close()
        answer = running.result(60)
    assert (answer.fault, answer.usage.input_tokens) == ("cancelled", 9)
    assert talk.turn().fault == "cancelled"


def test_huge_output_streams_in_bounded_memory_and_its_end_is_kept(agent):
    talk, sizes = agent("head -c 100000000 /dev/zero"), []
    talk.heard.text = lambda chunk: sizes.append(len(chunk))
    tracemalloc.start()
    answer = talk.turn()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (answer.fault, sum(sizes)) == (None, 100_000_000) and len(answer.text) < 201_000
    assert peak < 10_000_000


def test_a_missing_program_is_named(agent):
    answer = agent("", program="no-such-agent").turn()
    assert answer.fault == "missing"
    assert "no-such-agent" in answer.text
