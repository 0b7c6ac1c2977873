"""The recorder: writes memory, carries approved changes into the settings file, and lets Anamnese read the record."""

import time

from ...bus.events import ApprovalDecided, TeamChat
from ...bus.messages import Completed, Decided, Flagged, Propose, Taught
from ...bus.model import Message
from ...config import load_settings
from ...errors import CallboardError
from ...prompts.memory import Memory
from ...rules.anamnese import notice
from ...rules.state import APPROVALS, EVENTS, Post, Unexpected, run_address
from .archive import Reading

DECISIONS_READ = 5000


class Recorder(Reading):
    def do(self, message: Message) -> list[Post]:
        memory = Memory(self.places.home)
        project = str(self.places.root)
        match message:
            case Flagged():
                memory.flag(project, message.key, message.issues)
                if message.run:
                    return [Post(run_address(message.run), Taught(lessons=memory.recall(project).lessons))]
            case Completed():
                memory.completed(project, message.key, message.request, message.tech)
            case Decided() if message.action.state == "approved":
                try:
                    return self._carry_out(message)
                except CallboardError as error:
                    text = f"The action {message.action.id} could not be carried out. {error}"
                    return [Post(EVENTS, TeamChat(run=message.action.run, kind="status", text=text))]
            case Decided():
                pass
            case _:
                raise Unexpected(message)
        return []

    def _carry_out(self, decided: Decided) -> list[Post]:
        action = decided.action
        root = self.places.root
        settings = load_settings(root)
        if action.type == "parallelize":
            latest = self.reader.latest("approval:decided", DECISIONS_READ)
            decisions = [event for event in latest if isinstance(event, ApprovalDecided)]
            proposal = notice(decisions, settings.area(action.area), time.time())
            return [Post(APPROVALS, Propose(action=proposal))] if proposal else []
        from ...config.editing import allow_command, edit_settings

        if action.type == "raise_max_parallel" and action.amount > settings.area(action.area).max_parallel:
            edit_settings(root, ("areas", action.area, "max_parallel"), int(action.amount))
        elif decided.always:
            for entry in action.always:
                if entry not in settings.allow:
                    allow_command(root, entry)
        return []
