import subprocess
from pathlib import Path

import pytest
from install_servers import FORGES

from support.servers import server

ROOT = Path(__file__).parents[2]


@pytest.mark.cluster
@pytest.mark.parametrize("path", ["deploy/github-actions.yml", ".github/workflows/tests.yml"])
def test_actionlint_accepts_the_workflow(path):
    done = subprocess.run([server("actionlint", FORGES), ROOT / path], env={}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
