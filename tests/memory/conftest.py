import json
import sys

import pytest

from context_lifecycle.cli.app import run
from context_lifecycle.memory.note_store import Store
from tests.memory.notes import Result


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Code called in this process must not see the real home either."""
    (tmp_path / "home").mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "AGENT_MEMORY_DIR", "CL_ANCHOR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("XDG_STATE_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store"


@pytest.fixture
def store(folder):
    return Store(str(folder))


@pytest.fixture
def memory(capsys):
    """`cl memory ...` in this process, which spares a start-up for each call."""

    def call(*args, code=0):
        try:
            status = run(["memory", *map(str, args)])
        except SystemExit as stop:
            status = stop.code
        sys.stdout.flush()
        out, err = capsys.readouterr()
        assert status == code and "a bug in cl" not in err, out + err
        return Result(out, err, json.loads(out) if "--json" in args and out else None)

    return call
