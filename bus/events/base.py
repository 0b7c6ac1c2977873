"""What every event has."""

from ..model import Message


class Event(Message):
    seq: int = 0
    time: float = 0.0
    type: str = ""
    run: str = ""
    agent: str = ""
    task: str = ""
