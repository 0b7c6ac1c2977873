"""What the watchdog runs: it sends the named signal to every process tree in a folder of records."""

import signal
import sys
from pathlib import Path

from ...processes import signal_trees

if __name__ == "__main__":
    signal_trees(Path(sys.argv[1]), signal.Signals[sys.argv[2]])
