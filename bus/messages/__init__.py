"""What the hub's actors say to each other, by subject."""

from .merging import *  # noqa: F403
from .orders import *  # noqa: F403
from .records import *  # noqa: F403
from .supervision import *  # noqa: F403
from .team import *  # noqa: F403
