"""An attached picture, in the form in which agent programs take one."""

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path

MAX_IMAGE_BYTES = 3_700_000
"""Providers take 5 MB of base64. A larger picture is only named, and the agent's own tool may scale it down."""

# A provider refuses the whole request if the type is wrong, so a file's name is not trusted for it.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF[\s\S]{4}WEBP",
}


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str = field(repr=False)

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def read_image(path: Path) -> Image | None:
    content = path.read_bytes()
    media_type = next((name for name, signature in _SIGNATURES.items() if re.match(signature, content)), None)
    if media_type is None or len(content) > MAX_IMAGE_BYTES:
        return None
    return Image(media_type, base64.b64encode(content).decode())
