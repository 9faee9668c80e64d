import pytest

from tests.changes.agent import Agent


@pytest.fixture
def agent(project, request):
    """A test that patches one of `cl`'s limits needs the hooks in its own process."""
    return Agent(project, in_process="monkeypatch" in request.fixturenames)
