import os
import sys

import pytest

from context_lifecycle.sandbox import entrance
from tests.sandbox.shop import Shop

# On a Mac these meet the real Seatbelt. The others look for bubblewrap's errors or use its tools.
PORTABLE = (
    "test_an_ordinary_day_works",
    "test_a_tracked_file_can_be_written_exactly_when_the_hook_allows",
    "test_the_probe_finds_each_secret_outside_and_none_inside",
    "test_gates_validations_and_commit_hooks_run_inside",
)


def pytest_runtest_setup(item):
    if sys.platform != "linux" and item.originalname not in PORTABLE:
        pytest.skip("this test needs bubblewrap")


@pytest.fixture(scope="session", autouse=True)
def _sandbox():
    if problem := entrance.why_unavailable():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(problem))


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path).stock()


@pytest.fixture(
    params=[
        *(pytest.param(name, marks=pytest.mark.client) for name in ("claude", "codex")),
        "plain",
    ]
)
def agent(request):
    if request.param != "plain":
        request.getfixturevalue(f"{request.param}_bin")
    return request.param
