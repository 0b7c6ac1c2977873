"""What a process's guard runs once the owner has died: it ends the tree that the given record names."""

import sys
from pathlib import Path

from .tree import Record, end_orphans

if _left := Record.read(Path(sys.argv[1])):
    end_orphans(Path(sys.argv[1]), _left)
