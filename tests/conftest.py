import os
import signal

import pytest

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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that would be skipped fails."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"may not be skipped in CI: {report.longrepr[-1]}"
    return report
