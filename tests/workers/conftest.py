import pytest

from tests.workers.workplace import Workplace


@pytest.fixture
def place(tmp_path):
    """A repository under the default preset."""
    return Workplace(tmp_path).set_up()


@pytest.fixture
def ci(tmp_path):
    return Workplace(tmp_path).set_up("ci-investigator")
