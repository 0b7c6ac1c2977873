"""The one preview that a console has open. It is served on a port, and so an origin, of its own."""

import threading
from typing import TYPE_CHECKING

from ..client import Client
from ..errors import CallboardError

if TYPE_CHECKING:
    from ..client.preview import OpenPreview


class Previews:
    def __init__(self) -> None:
        self.calls = (self.preview, self.run_preview, self.stop_preview)
        self._lock = threading.RLock()
        self._showing: OpenPreview | None = None
        self._subject: object = None
        self._url = ""

    def preview(self, client: Client, run: str) -> object:
        """Says how the run's work can be seen, and serves it if that takes no command of an agent's."""
        view = client.status(run)
        subject = (client.project.root, view.run, view.base, view.tip, view.landed)
        with self._lock:
            if self._showing is None or subject != self._subject:
                self.close()
                self._showing, self._subject = client.project.preview(run), subject
            found = self._showing.preview
            if found and not found.command:
                self._url = self._showing.serve()
            return {"found": found, "folder": str(self._showing.folder), "url": self._url}

    def run_preview(self, client: Client, run: str, command: str) -> None:
        """Runs the server's command, provided that it is still the one that the user has read."""
        with self._lock:
            self.preview(client, run)
            if not (self._showing and self._showing.preview and self._showing.preview.command == command):
                raise CallboardError("The preview has changed since it was shown. Open it again.")
            self._url = self._showing.serve()

    def stop_preview(self, _: Client) -> None:
        with self._lock:
            self.close()

    def close(self) -> None:
        showing, self._showing, self._url = self._showing, None, ""
        if showing:
            showing.close()
