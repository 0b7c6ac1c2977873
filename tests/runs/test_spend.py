"""What an agent has reported counts, whatever is killed."""

import json
from pathlib import Path

from support.project import task, until


def reporting(dollars):
    report = json.dumps({"cost_usd": dollars})
    return {"sh": f"echo '{report}' > $CALLBOARD_USAGE_FILE; touch reported-$$", "wait": "never"}


def reports(project):
    folders = {Path(turn["cwd"]) for turn in project.turns("work")}
    return sum(len(list(folder.glob("reported-*"))) for folder in folders)


def test_killing_the_node_again_and_again_spends_no_more_than_the_budget_allows(project):
    project.script({"work": reporting(20)})
    command = project.start_plan([task("a")])
    for count in (1, 2):
        until(lambda count=count: reports(project) == count)
        project.node().kill()
    command.wait().exits(3)
    assert project.client().status().spend.usd == 40 and len(project.turns()) == 2


def test_what_was_reported_just_before_everything_was_killed_counts_once(project):
    project.script({"work": [reporting(30), {"usage": {"cost_usd": 1}}]})
    project.start_plan([task("a")])
    until(lambda: reports(project))
    project.kill_all()
    project.call("resume").exits(3)
    project.kill_all()
    project.call("resume", "--budget", "50").exits(0)
    assert project.client().status().spend.usd == 31
