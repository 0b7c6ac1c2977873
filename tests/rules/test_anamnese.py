import pytest

from callboard.bus.events import ApprovalDecided
from callboard.config import Settings
from callboard.rules.anamnese import notice

DAY = 86400
TEAM = Settings().area("team")


def decided(day, approved=True, action="parallelize", area="team", amount=4):
    return ApprovalDecided(
        seq=day, time=day * DAY, id="x", action=action, approved=approved, by="", area=area, amount=amount
    )


def test_three_approvals_bring_a_proposal_of_the_smallest_width_with_its_evidence():
    action = notice([decided(11), decided(12, amount=3), decided(13)], TEAM, 14 * DAY)
    assert action.amount == 3 and action.evidence.endswith("11, 12, 13")


@pytest.mark.parametrize(
    "decisions",
    [
        [decided(1), decided(35), decided(36)],
        [decided(33), decided(34, approved=False), decided(35), decided(36)],
        [decided(34, area="dev"), decided(35), decided(36)],
        [decided(32), decided(33), decided(34), decided(35, False, "raise_max_parallel"), decided(36)],
    ],
    ids=["too old", "a denial", "another lead", "answered already"],
)
def test_nothing_is_proposed_without_three_fresh_approvals(decisions):
    assert notice(decisions, TEAM, 37 * DAY) is None
