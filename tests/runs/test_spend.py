"""What an agent has reported counts, whatever is killed."""

import json
from pathlib import Path

import pytest

from callboard.errors import BadInput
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
    assert "has spent $30.00, so a budget of $30.00" in project.call("resume", "--budget", "30").exits(2).err
    assert "Give more than $30.00" in project.call("say", "Go on", "--budget", "26").exits(2).err
    (action,) = project.pending("raise_budget")
    with pytest.raises(BadInput, match=r"has spent \$30.00"):
        project.client().approve(action.id, amount=29)
    project.call("resume", "--budget", "50").exits(0)
    assert project.client().status().spend.usd == 31


@pytest.mark.parametrize(
    ("settings", "usage", "order", "named"),
    [
        ("[limits]\nbudget_usd = 1", {"cost_usd": 2}, "set_budget", "the run's budget of $1.00"),
        ("[areas.team]\nbudget_usd = 1", {"cost_usd": 2}, "go_on", "team's budget of $1.00"),
        ("[limits]\nbudget_tokens = 10", {"input_tokens": 20}, "go_on", "the run's budget of 10 tokens"),
    ],
)
def test_the_offer_after_a_denied_raise_names_the_budget_and_fits_it(project, settings, usage, order, named):
    project.configure(settings)
    project.script({"work": {"usage": usage}})
    client = project.client()
    client.run("Write main.txt", agent="devops").wait()
    client.deny(client.approvals()[0].id)
    (offer,) = client.status().offers
    assert offer.order == order and named in offer.purpose
