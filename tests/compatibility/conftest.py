import pytest

from tests.support import releases


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    """The environment in which a command, a server or an agent is 0.1.0's."""
    return releases.install("0.1.0", tmp_path_factory.mktemp("release"))
