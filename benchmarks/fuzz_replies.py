"""Feeds generated and mutated replies to every reader, and reports crashes and the slowest input."""

import argparse
import contextlib
import random
import sys
import time
import traceback

from callboard.config import MAX_REPLY_BYTES
from callboard.rules.replies.assignments import read_delegation, read_handoffs
from callboard.rules.replies.leads import read_words
from callboard.rules.replies.markup import MAX_MENDED, Unreadable
from callboard.rules.replies.modules import read_modules
from callboard.rules.replies.reports import read_report
from callboard.rules.replies.verdicts import read_verdict

READERS = {
    "delegation": read_delegation,
    "handoffs": lambda text: read_handoffs(text, ("devops", "backend-dev")),
    "lead": lambda text: read_words(text, plans=True, asks=True),
    "verdict": read_verdict,
    "report": read_report,
    "modules": read_modules,
}
REPLIES = [
    '[PLAN]\nA shop.\nTECH: Go\n[/PLAN]\n```json\n[{"id": "a", "agent": "devops", "task": "Ship", "needs": []}]\n```',
    "Here: {'tasks': [{agent: 'backend-dev', task: 'It\\'s \"so\"', files: 'a, b',}, // why\n], parallel: 3}",
    "1. **@backend-dev:** Serve /orders\n   with paging\n2. @devops (later): Ship it\n\nThanks!",
    "I read it.\n\n## Verdict\n**FAIL**\nIssues:\n1. It crashes.\n   - at start\n2. No tests.",
    "> VERDICT: FAIL\n\nAll mended. VERDICT: PASS",
    "Done.\nSUMMARY: a page\nEXPORTS:\n- f(a, b)\nENTRY_FILE: `site/index.html`\nPREVIEW_PORT: 3000",
    '{"modules": [{"name": "API", "responsibility": "x", "depends_on": ["db"]}, {"name": "db", "purpose": "y"}]}',
]
PIECES = [
    *"[]{}()\"'`*_#@:,\\/ \n\t\r-<>|.~“”\0\ud800\ufeffé٣²1a",
    *("```", "```json\n", "//", "/*", "*/", "\\u", "\\ud800", "\x1b[1m", "null", "1e999", "NaN", "[PLAN]", "[/PLAN]"),
    *('{"agent":', '"task":', '{"a":', '[{"agent":"a","task":"b"}]', "{agent:a,task:b}", '{"task":1}', "{a:1}"),
    *(
        '{"modules":[',
        '"tasks":',
        "\n@devops: ",
        "@a b ",
        "\n1. ",
        "\n- ",
        "verdict ",
        "\nVERDICT: PASS",
        "VERDICT: FAIL ",
    ),
    *("\nSUMMARY:", "\nEXPORTS: ", "a.html ", "a.", "9" * 50, "{modules:1,}"),
    *("\nNOTE: ", "\nNOTE:\n```\n", "\nBLOCKED: ", "\nCOMMIT: ", "[ANSWER]", "[/ANSWER]", "ok ", "。"),
]
OPENINGS = [
    "",
    "VERDICT: PASS\n",
    "NOTE: ",
    '[{"agent": "a", "task": ',
    '{"modules": [',
    "VERDICT: FAIL\n",
    "EXPORTS: ",
    "[PLAN]\n@devops: ",
]


def reply(chance):
    if chance.random() < 0.2:
        return "".join(chance.choices(PIECES, k=chance.randint(1, 60)))
    text = "\n".join(chance.choices(REPLIES, k=chance.randint(1, 2)))
    for _ in range(chance.randint(1, 6)):
        start = chance.randint(0, len(text))
        end = start + chance.choice((0, 0, 1, 3, 20))
        insert = chance.choice(("", chance.choice(PIECES), chance.choice(PIECES) * 30, text[start:end] * 3))
        text = text[:start] + insert + text[end:]
    return text


def floods(size):
    """One piece, repeated up to `size`: what makes a reader that is not linear show it."""
    for number, piece in enumerate(PIECES):
        for start in OPENINGS if size < MAX_MENDED else dict.fromkeys(("", OPENINGS[number % len(OPENINGS)])):
            yield start + piece * (size // len(piece)) + "}]"


def run(label, texts):
    crashes, count, slowest = 0, 0, (0.0, "", "")
    for text in texts:
        count += 1
        for name, reader in READERS.items():
            began = time.process_time()
            try:
                with contextlib.suppress(Unreadable):
                    reader(text)
            except Exception:
                crashes += 1
                print(f"{name} crashed on {text[:400]!r}\n{traceback.format_exc(limit=-2)}")
            slowest = max(slowest, (time.process_time() - began, name, text))
    seconds, name, text = slowest
    print(f"{count:,} {label}: {crashes} crashes; slowest {seconds:.3f} s of CPU, {name} on {text[:80]!r}")
    return crashes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--size", type=int, default=MAX_REPLY_BYTES, help="characters in each flood; 0 for none")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    crashes = run("replies", (reply(chance) for _ in range(options.count)))
    # The smaller floods are the largest that still get mended.
    for size in (MAX_MENDED - 1000, options.size) if options.size else ():
        crashes += run(f"floods of {size:,} characters", floods(size))
    sys.exit(bool(crashes))


if __name__ == "__main__":
    main()
