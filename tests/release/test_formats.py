"""What an earlier release stored still opens, whole. The fixtures are never rewritten."""

import shutil

from tests.host import Host
from tests.project import DATA

FIXTURE = DATA / "formats/sessions-1.0"


def test_sessions_from_1_0_keep_their_lineage_usage_and_work(repo):
    shutil.copytree(FIXTURE, repo.root / ".context")
    repo.quick("init")
    assert repo.json("check")["problems"] == []
    rows = {row["task"]: row["session_id"] for row in repo.json("session", "list")[::-1]}
    repo.enter({"anchor": str(repo.root), "session_id": rows["Port the parser"]})
    status = repo.json("status")
    assert (status["usage"]["tool_calls"], status["limits"]["tool_calls"]) == (2, 3)
    assert status["usage"]["tokens"] == 150
    assert status["resumed_from"]
    host = Host(repo)
    assert [host.read().allowed for _ in range(2)] == [True, False]
    assert "git reset --hard" in repo.quick("log", "--blocked").stdout
    repo.enter(repo.json("session", "resume"))
    brief = repo.quick("brief").stdout
    for fact in ("- Wire it in", "- The regex lexer", "src/late.py", "Tabs are dropped"):
        assert fact in brief


def test_a_journal_in_format_2_keeps_its_dollars_and_outcomes(repo):
    stored = shutil.copytree(DATA / "formats/journal-2", repo.root / ".context")
    [session] = (stored / "sessions").iterdir()
    repo.quick("init")
    repo.enter({"anchor": str(repo.root), "session_id": session.name})
    status = repo.json("status")
    assert (status["usage"]["usd"], status["limits"]["usd"]) == (0.42, 1)
    assert (status["usage"]["tool_calls"], status["verdict"]["tests"]) == (2, "failed")
    host = Host(repo)
    host.respond(200_000)
    assert "$1.00" in host.read().reason
