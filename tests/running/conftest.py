import pytest

from tests.hosts.drivers import DRIVERS


@pytest.fixture(params=["claude", "codex"])
def client(request, repo):
    """A real client, in a repository that `cl` has not been set up in."""
    request.getfixturevalue(f"{request.param}_bin")
    return DRIVERS[request.param](repo)
