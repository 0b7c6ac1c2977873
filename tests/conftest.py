import os
import signal

import pytest

from callboard.sandbox import restrict
from callboard.sandbox.landlock import Landlock
from support.network import loopback_only
from support.project import Project

# A suite that was started in the background ignores Ctrl-C, and so would every command that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    log = made.places.hub_log
    yield made
    made.close()
    assert not log.exists() or "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture
def own_ports():
    """No other test can take a port that this one has found free."""
    with loopback_only():
        yield


@pytest.fixture
def older_landlock(monkeypatch):
    """The sandbox as Linux 5.19 has it. A newer kernel enforces only the rights that it is asked to."""
    with monkeypatch.context() as patch:
        patch.setattr(restrict, "version", lambda: restrict.WITH_REFER)
        return Landlock()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that would be skipped fails."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"may not be skipped in CI: {report.longrepr[-1]}"
    return report
