import pytest

from tests.clients.drivers import DRIVERS, Claude, Codex


@pytest.fixture(params=DRIVERS)
def client(request, project):
    request.getfixturevalue(f"{request.param}_bin")
    return DRIVERS[request.param](project)


@pytest.fixture
def claude(claude_bin, project):
    return Claude(project)


@pytest.fixture
def codex(codex_bin, project):
    return Codex(project)
