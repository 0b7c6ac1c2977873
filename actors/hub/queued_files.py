"""The files that are attached to queued items, kept until their runs have started. Many items may share one."""

import hashlib
import time
from collections.abc import Mapping

from ...errors import CallboardError
from ...places import Places
from ...rules.backlog.state import Backlog

GRACE_SECONDS = 3600
"""A file is kept before its item is queued, so a new one may have none yet."""


class QueuedFiles:
    def __init__(self, places: Places) -> None:
        self._folder = places.folder / "backlog"

    def keep(self, files: Mapping[str, bytes]) -> dict[str, str]:
        """Returns the key of each, by its name."""
        keys = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        try:
            for name, key in keys.items():
                self._folder.mkdir(exist_ok=True)
                (self._folder / "draft").write_bytes(files[name])
                (self._folder / "draft").replace(self._folder / key)
        except OSError as error:
            raise CallboardError(f"Cannot keep the attachments in {self._folder}: {error.strerror}.") from None
        return keys

    def read(self, keys: Mapping[str, str]) -> dict[str, bytes]:
        try:
            return {name: (self._folder / key).read_bytes() for name, key in keys.items()}
        except OSError as error:
            raise CallboardError(f"Its attachments cannot be read: {error.strerror}. Queue it again.") from None

    def sweep(self, backlog: Backlog) -> None:
        needed = {key for item in backlog.items.values() if not item.run for key in item.attachments.values()}
        for file in self._folder.glob("*"):
            if file.name not in needed and file.stat().st_mtime < time.time() - GRACE_SECONDS:
                file.unlink(missing_ok=True)
