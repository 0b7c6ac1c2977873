"""The Python API."""

from .api import Client
from .flags import RunFlags
from .following import Following

__all__ = ["Client", "Following", "RunFlags"]
