import os

import pytest

from tests.memory.lessons.desk import Desk
from tests.memory.lessons.model import ScriptedModel


@pytest.fixture
def desk(repo, monkeypatch, capsys):
    """A project that is set up for Claude Code, with this process inside its environment."""
    for name in list(os.environ):
        if name not in ("CLAUDE_BIN", "CODEX_BIN", "CI", "PYTEST_CURRENT_TEST"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(repo.root)
    desk = Desk(repo, monkeypatch, capsys)
    desk.setenv(**repo.env)
    desk.at(day=1)
    desk.cl("init", "--runtime", "claude")
    return desk


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server
