"""What each contestant in the message benchmarks shares: the payload, and how a rate is printed."""

import sys
import time
from collections import deque

PAYLOAD = "x" * 300
WINDOW = 1000
"""Requests in flight at once."""
COUNT, REPEATS = map(int, sys.argv[1:3])


def report(name, work, count=COUNT):
    """Warms `work` up, then prints how many a second it does in each repeat."""
    work(count // 10)
    for _ in range(REPEATS):
        began = time.perf_counter()
        work(count)
        print("rate", name, count / (time.perf_counter() - began), flush=True)


def pipeline(count, send, collect):
    """Keeps the window full, a quarter at a time. `collect` gives the texts that answer what `send` returned."""
    flying = deque()
    for start in range(0, count, WINDOW // 4):
        flying.append([send() for _ in range(min(WINDOW // 4, count - start))])
        while len(flying) == 4 or (flying and start + WINDOW // 4 >= count):
            assert set(collect(flying.popleft())) == {PAYLOAD}
