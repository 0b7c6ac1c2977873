"""What subscribers see, by subject. The journal stamps each event with its `seq` and `time`."""

from .agents import *  # noqa: F403
from .backlog import *  # noqa: F403
from .base import Event as Event
from .control import *  # noqa: F403
from .runs import *  # noqa: F403
from .tasks import *  # noqa: F403

EVENTS: dict[str, type[Event]] = {kind.model_fields["type"].default: kind for kind in Event.__subclasses__()}
