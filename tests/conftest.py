import pytest

from support.project import Project


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    log = made.places.hub_log
    yield made
    made.close()
    assert not log.exists() or "Traceback" not in log.read_text(), log.read_text()
