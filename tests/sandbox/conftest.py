import os

import pytest

from context_lifecycle.sandbox import entrance
from tests.sandbox.shop import Shop


@pytest.fixture(scope="session", autouse=True)
def _bubblewrap():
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
