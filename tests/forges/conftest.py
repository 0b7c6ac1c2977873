import pytest

from support.forges.gitea import gitea
from support.servers import private_network


@pytest.fixture(scope="module")
def network():
    with private_network():
        yield


@pytest.fixture(scope="module")
def real_gitea(network, tmp_path_factory):
    with gitea(tmp_path_factory.mktemp("gitea")) as stage:
        yield stage
