import pytest

from tests.changes.agent import Agent


@pytest.fixture
def agent(project):
    return Agent(project)
