import pytest

from support.cluster import Cluster


@pytest.fixture
def cluster(project):
    """A hub on loopback that runs no agents itself."""
    made = Cluster(project)
    made.start_hub("--no-local-node")
    yield made
    made.close()
