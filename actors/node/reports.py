"""What a node's agents have reported in their usage files, for its heartbeats."""

from collections.abc import Collection
from pathlib import Path

from ...backends import usage_files
from ...bus.work import Usage


class Reports:
    def __init__(self, scratches: Path) -> None:
        self._scratches = scratches
        self._inherited = usage_files.find(scratches)
        """Those of the turns that died with the node before this one."""

    def read(self, leases: Collection[str]) -> dict[str, Usage]:
        files = usage_files.find(self._scratches)
        wanted = (lease for lease in files if lease in leases or lease in self._inherited)
        reports = {lease: usage_files.read(files[lease]) for lease in wanted}
        return {lease: usage for lease, usage in reports.items() if usage != Usage()}

    def drop_inherited(self) -> None:
        while self._inherited:
            usage_files.remove(self._inherited.popitem()[1])
