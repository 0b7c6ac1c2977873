"""The previews that a console has open. Each has its own copy of the files, and its own port and origin."""

import secrets
import threading
from typing import TYPE_CHECKING, Literal

from ..client import Client
from ..errors import BadInput, CallboardError

if TYPE_CHECKING:
    from ..client.preview import OpenPreview

MOST_PREVIEWS = 12


class Shown:
    def __init__(self, client: Client, run: str) -> None:
        self.id = secrets.token_hex(6)
        self.root = client.project.root
        self._run = run
        self._showing: OpenPreview = client.project.preview(run)
        self._state: Literal["idle", "starting", "serving", "ended"] = "idle"
        self._url = ""
        self._problem = ""
        self._starting = threading.Thread(target=self._serve, name="preview-start", daemon=True)
        found = self._showing.preview
        if found and found.kind == "static":
            self._serve()

    def start(self) -> None:
        if self._state == "idle":
            self._state = "starting"
            self._starting.start()

    def _serve(self) -> None:
        try:
            self._url = self._showing.serve()
            self._state = "serving"
        except CallboardError as error:
            self._end(error.reason)

    def _end(self, problem: str) -> None:
        self._problem = problem
        self._state = "ended"

    def view(self) -> object:
        if death := self._showing.death():
            self._end(death)
        return {
            "id": self.id,
            "run": self._run,
            "found": self._showing.preview,
            "folder": str(self._showing.folder),
            "state": self._state,
            "url": self._url,
            "problem": self._problem,
        }

    def close(self) -> None:
        self._showing.cancel.set()
        if self._starting.is_alive():
            self._starting.join()
        self._showing.close()


class Previews:
    def __init__(self) -> None:
        self.calls = (self.previews, self.open_preview, self.run_preview, self.stop_preview)
        self._lock = threading.Lock()
        self._open: dict[str, Shown] = {}

    def previews(self, client: Client) -> object:
        """Those of every tab, so that none runs on unseen."""
        return [each.view() for each in list(self._open.values()) if each.root == client.project.root]

    def open_preview(self, client: Client, run: str) -> object:
        """Serves the run's work at once, if that takes no command of an agent's."""
        if len(self._open) >= MOST_PREVIEWS:
            raise BadInput(f"{MOST_PREVIEWS} previews are open, which is the limit. Stop one first.")
        shown = Shown(client, run)
        self._open[shown.id] = shown
        return shown.view()

    def run_preview(self, _: Client, id: str) -> None:
        with self._lock:
            if id not in self._open:
                raise BadInput("That preview was stopped. Open it again.")
            self._open[id].start()

    def stop_preview(self, _: Client, id: str) -> None:
        self._close(id)

    def close(self) -> None:
        for id in list(self._open):
            self._close(id)

    def _close(self, id: str) -> None:
        with self._lock:
            shown = self._open.pop(id, None)
        if shown:
            shown.close()
