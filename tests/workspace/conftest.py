import pytest

from tests.workspace.person import Person


@pytest.fixture
def person(tmp_path):
    """A repository with one commit. The library runs in this process, with its environment."""
    person = Person(tmp_path)
    with person.inside():
        yield person
