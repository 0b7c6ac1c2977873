"""The Python API."""

from .api import Client, RunFlags
from .following import Following

__all__ = ["Client", "Following", "RunFlags"]
