"""A remote node's side of shipping: it fetches commits from the hub, and sends work and logs back."""

import contextlib
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path
from typing import TypeVar

from ...bus.jobs import CHUNK_BYTES, BundleChunk, FetchBundle, PutBundle, PutLog, Received, Shipment
from ...bus.model import Message
from ...bus.peer import Peer
from ...bus.requests import expect
from ...bus.work import Change
from ...config import MAX_HISTORY_BYTES, MAX_TURN_LOG_BYTES, MAX_WORK_BYTES
from ...errors import CallboardError
from ...workspace import bundles
from ...workspace.git import listing
from .running import RunningJob

M = TypeVar("M", bound=Message)

CANCEL_SECONDS = 0.1


class Transfers:
    """Each chunk is asked for, or sent, until the hub has answered, so a transfer outlasts a hub's restart."""

    def __init__(self, repo: Path, folder: Path, peer: Callable[[], Peer]) -> None:
        self._repo = repo
        self._folder = folder
        self._peer = peer
        self._fetching = threading.Lock()
        """Jobs that start together mostly need the same history, which is then sent once."""

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()

    def tidy(self) -> None:
        with self._fetching, contextlib.suppress(CallboardError):  # it only saves time
            bundles.tidy(self._repo, os.environ)

    def fetch(self, running: RunningJob, *commits: str) -> None:
        for commit in dict.fromkeys(commits):
            bundles.init_bare(self._repo, running.env, "sha1" if len(commit) == 40 else "sha256")
            with self._fetching, tempfile.TemporaryDirectory(dir=self._folder) as folder:
                if bundles.has(self._repo, commit, running.env):
                    continue
                if not running.lease.id:
                    raise CallboardError("Without a lease, a node is given no code.")
                self._download(running, commit, bundle := Path(folder, "bundle"))
                bundles.unpack(self._repo, bundle, commit, running.env)

    def _download(self, running: RunningJob, commit: str, bundle: Path) -> None:
        have = bundles.tips(self._repo, running.env)
        ask = FetchBundle(node=running.node.name, lease=running.lease.id, commit=commit, have=have)
        name = ""
        with bundle.open("wb") as file:
            while True:
                chunk = self._ask(ask.but(offset=file.tell()), BundleChunk, running.cancel.is_set)
                if chunk.name != name and file.tell():
                    file.truncate(file.seek(0))
                    continue
                name = chunk.name
                file.write(chunk.data)
                if file.tell() >= min(chunk.size, MAX_HISTORY_BYTES) or not chunk.data:
                    return

    def publish(self, running: RunningJob, change: Change) -> None:
        """The files of a cancelled turn go too, so that its next try finds them on any node."""
        if files := bundles.new_lfs_files(self._repo, change.base, change.commit, running.env):
            raise CallboardError(
                f"Its work has files in Git LFS, whose content a node cannot send to its hub: {listing(files)}. "
                "Stop the nodes, and resume the run on the hub's own machine."
            )
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            bundles.pack(self._repo, change.commit, [change.base], bundle := Path(folder, "bundle"), running.env)
            if (size := bundle.stat().st_size) > MAX_WORK_BYTES:
                raise CallboardError(
                    f"The work is {size:,} bytes, and a hub takes {MAX_WORK_BYTES:,} from one turn. "
                    "Add what is that large to .gitignore."
                )
            put = PutBundle(node=running.node.name, lease=running.lease.id, name=os.urandom(8).hex())
            offset = 0
            with bundle.open("rb") as file:
                while offset < size:
                    file.seek(offset)
                    offset = self._ask(put.but(offset=offset, data=file.read(CHUNK_BYTES)), Received).size

    def _ask(self, request: Shipment, kind: type[M], given_up: Callable[[], bool] = lambda: False) -> M:
        reply = self._peer().send(request)
        while wait([reply], CANCEL_SECONDS).not_done:
            if given_up():
                raise CallboardError("The transfer was stopped.")
        return expect(reply.result(), kind)


class LogTail:
    """What one turn adds to its agent's log, on its way to the hub's copy."""

    def __init__(self, peer: Peer, running: RunningJob, path: Path) -> None:
        self._peer = peer
        self._path = path
        self._start = path.stat().st_size if path.exists() else 0
        self._sent = 0
        self._lock = threading.Lock()
        self._put = PutLog(node=running.node.name, lease=running.lease.id)
        peer.send(self._put)  # so that the file is there for whoever follows it

    def send(self) -> None:
        with self._lock, contextlib.suppress(OSError), self._path.open("rb") as file:
            file.seek(self._start + self._sent)
            while self._sent < MAX_TURN_LOG_BYTES and (data := file.read(CHUNK_BYTES)):
                self._peer.send(self._put.but(offset=self._sent, data=data))
                self._sent += len(data)
