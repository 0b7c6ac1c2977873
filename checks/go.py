"""Keeps Go from using what it has cached where it would miss a change."""

import os
from collections.abc import Mapping

from ..places import digest

_C_FILES = (".h", ".hh", ".hpp", ".c", ".cc", ".cpp", ".inc")


def marks(env: Mapping[str, str], tracked: Mapping[str, str]) -> dict[str, str]:
    """Variables by which its caches are keyed, for one run of a check."""
    if not any(path.endswith("go.mod") for path in tracked):
        return {}
    # It would repeat a pass although a program that the test runs has changed.
    result = {"GODEBUG": f"{env.get('GODEBUG', '')},callboard={os.urandom(4).hex()}".lstrip(",")}
    # It would not build again for a C file outside the folder of the package that includes it.
    if files := [each for each in tracked.items() if each[0].endswith(_C_FILES)]:
        result["CGO_CPPFLAGS"] = f"{env.get('CGO_CPPFLAGS', '')} -DCALLBOARD_SOURCES={digest(files)}".lstrip()
    return result
