"""Runs whose scripted `command` agents meet a provider's limits."""

import time

from support.project import task, until


def failing(words):
    return {"write": {"half.txt": "half\n"}, "say": words, "exit": 1}


def test_status_says_what_is_awaited_and_until_when(project):
    project.script({"work": [failing("API Error: 429 Rate limit reached. Try again in 20 minutes."), {}]})
    command = project.start_plan([task("a")])
    until(project.turns)
    (wait,) = until(lambda: project.client().status().waits)
    assert wait.task == "a" and 1100 < wait.until - time.time() <= 1200
    shown = " ".join(project.call("status").exits(0).out.split())
    assert "backend-dev tries again at" in shown and "rate limit" in shown
    project.call("stop").exits(0)
    command.wait()
    assert not project.client().status().waits
    project.call("resume").exits(0)


def test_a_limit_that_will_not_lift_waits_for_the_user_and_a_fallback_then_takes_over(project):
    spent = failing("API Error: 429 You have no credits left.")
    project.script({"work": [spent, spent, {}]})
    assert "no credits left" in project.run_plan([task("a")]).exits(3).err
    assert project.steps() == ["work"]
    settings = project.text("callboard.toml")
    spare = settings.rpartition("[backends.scripted]")[2]
    project.commit({"callboard.toml": f'{settings}fallback = "spare"\n[backends.spare]{spare}'})
    retries = project.call("resume", "--json").exits(0).events("task:retrying")
    assert [event["cause"] for event in retries] == ["fallback"]
    assert {"half.txt", "a.txt"} <= project.landed()
