import pytest

from tests.workers.workplace import Workplace


@pytest.fixture
def project(tmp_path):
    """`cl` runs in this process, for speed. The hooks are still processes of their own."""
    place = Workplace(tmp_path).set_up()
    place.cl("init", "--runtime", "claude", "--runtime", "codex")
    return place
