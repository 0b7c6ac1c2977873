"""The hub's side of one remote node: it hands out code, takes in work and logs, and inspects each result."""

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

from pydantic import TypeAdapter

from ...bus.jobs import (
    CHUNK_BYTES,
    BundleChunk,
    Check,
    FetchBundle,
    Finished,
    Inspected,
    Job,
    PutBundle,
    PutLog,
    Received,
    Result,
    Shipment,
    Turn,
)
from ...bus.model import Message
from ...bus.work import Change
from ...config import MAX_HISTORY_BYTES, MAX_TURN_LOG_BYTES, MAX_WORK_BYTES
from ...errors import CallboardError
from ...places import digest, log_path
from ...rules.state import REPLY, SUPERVISOR, Post, Unexpected
from ...workspace import bundles
from ...workspace.arrival import take_in
from ...workspace.git import is_write_failure
from .archive import Reading
from .queries import load_run

_JOB: TypeAdapter[Job] = TypeAdapter(Job, config={"defer_build": True})


class Shipping(Reading):
    """What is under way for a lease is in that lease's folder, so a new hub goes on where the last one stopped."""

    def do(self, message: Message) -> list[Post]:
        if not isinstance(message, Shipment):
            raise Unexpected(message)
        held = self.reader.entry(SUPERVISOR, "leases", message.lease)
        job = held and held["node"] == message.node and self.reader.entry(SUPERVISOR, "jobs", held["job"])
        if not job:
            raise CallboardError("That lease has lapsed, or is another node's.")
        job = _JOB.validate_python(job)
        folder = self.places.shipments / digest(message.lease)
        if isinstance(message, Finished):
            result = self._inspect(job, message.result, folder)
            self._sweep(folder)
            return [Post(SUPERVISOR, Inspected(node=message.node, lease=message.lease, result=result))]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            match message:
                case FetchBundle():
                    return [Post(REPLY, self._give(job, message, folder))]
                case PutBundle():
                    return [Post(REPLY, _take(job, message, folder))]
                case PutLog():
                    _append(log_path(self.places.node, job.run, job.agent), message, folder / "logged")
                    return []
                case _:
                    raise Unexpected(message)
        except OSError as error:
            raise CallboardError(f"The hub cannot use {folder}: {error.strerror}. Mend that on its machine.") from None

    def _give(self, job: Job, ask: FetchBundle, folder: Path) -> BundleChunk:
        if ask.commit not in (job.commit, job.base) and not self._also_needs(job, ask.commit):
            raise CallboardError("A node is given only the commits of its own leases.")
        asked = digest((ask.commit, ask.have))
        if (path := next(folder.glob(f"{asked}-*.out"), None)) is None:
            _remove(folder, "*.out")
            bundles.pack(self.places.root, ask.commit, ask.have, draft := folder / "draft", os.environ)
            # Packed again, the same commits may come out as other bytes. The name tells the node so.
            with draft.open("rb") as file:
                path = draft.replace(folder / f"{asked}-{hashlib.file_digest(file, 'sha256').hexdigest()}.out")
        if (size := path.stat().st_size) > MAX_HISTORY_BYTES:
            path.unlink()
            raise CallboardError(f"The history is larger than the {MAX_HISTORY_BYTES:,} bytes that a node is sent.")
        with path.open("rb") as file:
            file.seek(min(ask.offset, size))
            return BundleChunk(name=path.stem, size=size, data=file.read(CHUNK_BYTES))

    def _also_needs(self, job: Job, commit: str) -> bool:
        if isinstance(job, Check):
            return commit == job.since
        if commit == job.brief.run_base:
            return True
        attached = load_run(self.reader, job.run, ("config",)).config.attached
        return attached is not None and commit in (attached.commit, *attached.earlier)

    def _inspect(self, job: Job, result: Result, folder: Path) -> Result:
        """The result as far as the hub can bear it out, or else a failed try."""
        try:
            if isinstance(job, Check) and not (result.check or result.fault):
                raise CallboardError("It does not say how the check ended.")
            return result.but(change=result.change and self._take_in(job, result.change, folder))
        except CallboardError as error:
            fault = "setup" if is_write_failure(str(error)) else "error"
            return Result(fault=fault, text=f"The hub refused the node's result. {error}", usage=result.usage)

    def _take_in(self, job: Job, claimed: Change, folder: Path) -> Change:
        if not (isinstance(job, Turn) and job.writes):
            raise CallboardError("Its job was not one that may change files.")
        bundle = next(folder.glob("*.in"), None)
        ref = f"{job.run}/{job.task}"
        return take_in(self.places.root, os.environ, bundle, claimed, job.base, ref, job.brief.conflicts)

    def _sweep(self, ended: Path) -> None:
        # Listed first, so that the folder of a lease that is granted meanwhile is not taken for a dead one.
        folders = list(self.places.shipments.glob("*"))
        live = {digest(id) for id in self.reader.state(SUPERVISOR, ("leases",)).get("leases", {})}
        for folder in folders:
            if folder == ended or folder.name not in live:
                shutil.rmtree(folder, ignore_errors=True)


def _take(job: Job, put: PutBundle, folder: Path) -> Received:
    """A lease has room for one bundle. A chunk that is not the next one is answered with what is."""
    if not (isinstance(job, Turn) and job.writes):
        raise CallboardError("Only a turn that writes may send work.")
    if put.offset + len(put.data) > MAX_WORK_BYTES:
        raise CallboardError(f"The work is larger than the {MAX_WORK_BYTES:,} bytes that a hub takes from one turn.")
    if not (path := folder / f"{digest(put.name)}.in").exists():
        _remove(folder, "*.in")
    with path.open("ab") as file:
        if file.tell() == put.offset:
            file.write(put.data)
        return Received(size=file.tell())


def _append(log: Path, put: PutLog, count: Path) -> None:
    """`count` holds no data: its size is how much of the turn's log is here."""
    with count.open("ab") as counted:
        if counted.tell() <= put.offset <= MAX_TURN_LOG_BYTES:
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("ab") as file:
                file.write(put.data)
            counted.truncate(put.offset + len(put.data))


def _remove(folder: Path, pattern: str) -> None:
    for path in folder.glob(pattern):
        with contextlib.suppress(FileNotFoundError):
            path.unlink()
