"""What a label vouches for: the issue as it stood when someone with write access set that label."""

from ..bus.forge import Issue
from ..errors import BadInput
from .protocol import Forge


class NotVouchedFor(BadInput):
    """The label does not count, so the issue starts no work."""


def vouched_issue(forge: Forge, number: int, label: str) -> Issue:
    """Of strangers' comments it holds only those that stood before the label, as they are now."""
    labelling = forge.labeller(number, label)
    alone = f"Issue #{number} is left alone:"
    if labelling is None:
        raise NotVouchedFor(f'{alone} "{label}" was set by nobody that the forge names.')
    if not forge.can_write(labelling.by):
        raise NotVouchedFor(f'{alone} "{label}" was set by {labelling.by}, who is not known to have write access.')
    # The text is read first, so that an edit in between is noticed.
    issue = forge.issue(number)
    if any(edit.time > labelling.time and not forge.can_write(edit.by) for edit in forge.edits(number)):
        raise NotVouchedFor(
            f'{alone} it has changed since it got "{label}", and not by anyone who is known to have write access. '
            "Read it, then take the label off and set it again."
        )
    return issue.but(comments=tuple(each for each in issue.comments if each.trusted or each.changed <= labelling.time))
