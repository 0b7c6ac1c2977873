"""Reads the files that the user attaches to a request."""

from collections.abc import Iterable
from pathlib import Path

from ..config import MAX_ATTACHED_BYTES, MAX_ATTACHMENTS
from ..errors import BadInput


def read_attachments(paths: Iterable[str | Path] | str | Path) -> dict[str, bytes]:
    """Each file's content, by its name. Files of one name from different folders are numbered."""
    given = [paths] if isinstance(paths, str | Path) else paths
    unique = dict.fromkeys(Path(path).expanduser() for path in given)
    if len(unique) > MAX_ATTACHMENTS:
        raise BadInput(f"{len(unique)} files are attached, and the limit is {MAX_ATTACHMENTS}. Leave some out.")
    files: dict[str, bytes] = {}
    room = MAX_ATTACHED_BYTES
    for number, path in enumerate(unique, 1):
        try:
            if path.exists() and not path.is_file():
                raise BadInput(f"Cannot attach {path}: it is not a file. Attach the files that you mean, one by one.")
            with path.open("rb") as file:
                content = file.read(room + 1)
        except OSError as error:
            raise BadInput(f"Cannot attach {path}: {error.strerror}.") from None
        room -= len(content)
        if room < 0:
            raise BadInput(f"{path} is too large: the limit is {MAX_ATTACHED_BYTES:,} bytes for all attachments.")
        name = path.name.encode(errors="replace").decode()
        files[f"{number}-{name}" if name in files else name] = content
    return files
