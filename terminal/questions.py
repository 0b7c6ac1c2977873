"""What the user is asked at a terminal, and what an answer means."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..bus.views import RunView
from ..bus.work import Action

Answer = Literal["approve", "always", "deny", "edit", "leave", "retry", "say"]
INLINE = ("permission", "parallelize")
"""Asked while the work goes on."""
_WORDS = {
    "yes": "y",
    "ok": "y",
    "approve": "y",
    "no": "n",
    "always": "a",
    "edit": "e",
    "leave": "l",
    "q": "l",
    "quit": "l",
}


class Question(NamedTuple):
    title: str
    detail: str
    choices: dict[str, tuple[str, Answer]]
    """For each key, its label and its meaning."""
    words: str = ""
    """What anything else that is typed is taken as; empty if only a choice will do."""
    action: Action | None = None

    def meaning(self, typed: str) -> Answer | None:
        key = re.sub(r"[ ,]+(please|thanks|thank you)$", "", typed.lower().rstrip(".!"))
        if choice := self.choices.get(_WORDS.get(key, key)):
            return choice[1]
        # Beside choices, a letter or two is a slip of the finger, and not worth a lead's turn.
        return "say" if self.words and len(typed) > (2 if self.choices else 0) else None

    def hint(self) -> str:
        offers = [f"[{key}] {label}" for key, (label, _) in self.choices.items()]
        if self.words:
            offers.append(f"or type {self.words}" if offers else f"Type {self.words}; Ctrl-D leaves it for later")
        return "  ".join(offers)


def about_action(action: Action) -> Question:
    leave: tuple[str, Answer] = ("leave it for later", "leave")
    command = f"$ {action.command}" if action.command not in action.summary else ""
    change = f"`callboard diff {action.id}` shows the change." if action.commit else ""
    detail = "\n".join(filter(None, [action.summary, command, action.evidence, change]))
    choices: dict[str, tuple[str, Answer]]
    match action.type:
        case "plan":
            choices = {"y": ("approve", "approve"), "e": ("edit and approve", "edit"), "n": leave}
            return Question("Start this plan?", "", choices, "feedback", action)
        case "permission":
            title = "Allow this?"
            choices = {"y": ("allow once", "approve"), "n": ("deny", "deny")}
            if action.always:
                entries = ", ".join(f"`{entry}`" for entry in action.always)
                choices["a"] = (f"always for this project: {entries}", "always")
        case "parallelize":
            title = f"Let {action.amount:.0f} agents work at once in this run?"
            choices = {"y": ("approve", "approve"), "n": ("keep the cap", "deny")}
        case "raise_budget":
            title = "Raise the budget?"
            choices = {"y": ("raise it", "approve"), "n": leave}
        case _:
            title = "Land work that did not pass?" if action.type == "accept" else "Allow this change?"
            choices = {"y": ("approve", "approve"), "n": ("deny", "deny"), "l": leave}
    return Question(title, detail, choices, action=action)


def about_wait(view: RunView, actions: Sequence[Action]) -> Question:
    """The next thing to ask of a run that waits, given its pending actions."""
    if blocking := [action for action in actions if action.type not in (*INLINE, "raise_max_parallel")]:
        return about_action(blocking[0])
    if view.question:
        return Question("What is your answer?", "", {}, "your answer")
    return Question("Try again?", "", {"y": ("I have seen to it", "retry"), "n": ("leave it for later", "leave")})
