import hashlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from context_lifecycle.errors import UsageError
from context_lifecycle.memory.note import Ruling
from tests.memory.notes import ask, found, names, put, write


@pytest.fixture
def notes(folder):
    put(folder, "ci", "Pipelines run on push.", type="project")
    put(folder, "deploy", "Use the script.")
    put(folder, "deploy-staging", "Every merge goes out.", aliases=["blue green rollout"])
    put(folder, "cpp", "C++ needs clang. The NEAR operator is slow.", aliases=["C++"])
    put(folder, "csharp", "C# needs dotnet.", aliases=["C#"], type="reference")
    put(folder, "backup-daily", "At night.")
    put(folder, "backup-of-the-weekly-kind", "On Sunday.")
    put(folder, "db", "上线之前必须先备份生产环境。", aliases=["数据库迁移"])
    put(folder, "a-long-name-about-flaky-timers", "A decision about clocks.")
    return folder


@pytest.mark.parametrize(
    ("query", "status", "expected"),
    [
        ("Deploy", "match", ["deploy"]),
        ("ＤＥＰＬＯＹ_staging!", "match", ["deploy-staging"]),
        ("how do we deploy staging today", "match", ["deploy-staging"]),
        ("green rollout", "match", ["deploy-staging"]),
        ("c++", "match", ["cpp"]),
        ("C#?", "match", ["csharp"]),
        ("数据库的迁移怎么做", "match", ["db"]),
        ("迁移", "match", ["db"]),
        ("怎么用C++写", "match", ["cpp"]),
        ("backup", "ambiguous", ["backup-daily", "backup-of-the-weekly-kind"]),
        ("ci or deploy", "ambiguous", ["ci", "deploy"]),
        ("decision", "leads", ["a-long-name-about-flaky-timers"]),
        ("flaky", "leads", ["a-long-name-about-flaky-timers"]),
        ("如何备份", "leads", ["db"]),
        ("pipeline", "leads", ["ci"]),
        ('"NEAR(* -x:', "leads", ["cpp"]),
        ("of the", "none", []),
        ("c", "none", []),
        ("*", "none", []),
        ("what is the capital of Peru", "none", []),
    ],
)
def test_routes(notes, query, status, expected):
    assert found(notes, query) == (status, expected)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters() | st.sampled_from('"*^:()+#-\ud800\0 ')))
def test_any_query_is_text(notes, noise):
    assert "cpp" in names(ask(notes, f"{noise} clang AND {noise}"[:2000], limit=20))


@pytest.mark.parametrize("query", [" ", "x" * 2001])
def test_query_limits(notes, query):
    with pytest.raises(UsageError):
        ask(notes, query)


def test_type_and_limit(notes):
    assert found(notes, "needs", type="Reference") == ("leads", ["csharp"])
    assert found(notes, "c++", type="reference")[0] == "none"
    assert len(ask(notes, "needs", limit=1)["results"]) == 1
    assert found(notes, "backup", limit=1)[0] == "ambiguous"


def test_a_match_keeps_similar_notes_apart(notes):
    answer = ask(notes, "does ci need dotnet")
    assert names(answer) == ["ci"] and answer["related"][0]["name"] == "csharp"


def test_a_miss_suggests_aliases(notes):
    answer = ask(notes, "deplyo")
    assert answer["status"] == "none" and answer["suggestions"][0] == "deploy"


def test_the_alias_map_and_the_receipt(notes):
    rows = (
        "\ufeff# id|aliases\r\n\r\n1|robots; build farm|ci.md|a|b\r\n2|gone|../x.md|\r\nshort|row"
    )
    table = write(notes, "canonical_sources.psv", rows)
    write(notes.parent, "x.md", "outside")
    answer = ask(notes, "the build farm")
    assert (answer["status"], names(answer)) == ("match", ["ci"])
    assert answer["receipt"].pop("time").endswith("Z")
    assert answer["receipt"] == {
        "query": "the build farm",
        "route": "alias-in-query",
        "store": str(notes),
        "source": str(notes / "ci.md"),
        "source_sha256": hashlib.sha256((notes / "ci.md").read_bytes()).hexdigest(),
        "alias_map_sha256": hashlib.sha256(table.read_bytes()).hexdigest(),
    }
    assert "canonical_sources.psv:5" in answer["warnings"][0]
    assert found(notes, "gone") == ("none", [])


@pytest.mark.parametrize(
    ("fields", "is_current"),
    [
        ({"status": "Superseded (see the wiki)."}, False),
        ({"metadata": {"status": "rejected"}}, False),
        ({"invalid_at": "2020-01-02T03:04:05Z"}, False),
        ({"expires": "2020/1/2"}, False),
        ({"valid_from": "2999-01-01"}, False),
        ({"superseded_by": "something deleted"}, False),
        ({"invalid_at": "2999-01-01", "valid_from": "2020-01-01", "status": "active"}, True),
    ],
)
def test_retired_notes_are_never_the_answer(folder, fields, is_current):
    put(folder, "port", "Listen on 8080.", **fields)
    for query in ("port", "listen"):
        assert found(folder, query)[1] == (["port"] if is_current else [])


def test_a_replaced_note_leads_to_its_latest_replacement(folder):
    put(folder, "npm", "Install with the lockfile.", aliases=["packages"])
    put(folder, "yarn", supersedes="npm")
    put(folder, "pnpm", "Corepack.", metadata={"supersedes": ["yarn.md"]})
    put(folder, "bun", supersedes="pnpm", status="rejected")
    for query, status in [("packages", "match"), ("lockfile", "leads")]:
        answer = ask(folder, query)
        [result] = answer["results"]
        assert (answer["status"], result["name"], result["snippet"]) == (
            status,
            "pnpm",
            "Corepack.",
        )
        assert result["replaces"] == str(folder / "npm.md")


def test_rulings_outrank_frontmatter(folder):
    put(folder, "lessons/first", status="active")
    put(folder, "lessons/second", status="rejected")
    put(folder, "lessons/third")
    rulings = {
        "lessons/first.md": Ruling(status="superseded", replaced_by="lessons/second.md"),
        "lessons/second.md": Ruling(status="active"),
        "lessons/third.md": Ruling(status="rejected"),
    }
    assert found(folder, "first", rulings=rulings) == ("match", ["second"])
    assert found(folder, "third", rulings=rulings) == ("none", [])


def test_the_snippet_is_the_part_that_matched(folder):
    put(folder, "long", "Filler goes here. " * 200 + "The kiln fires at dawn. " + "More. " * 200)
    [result] = ask(folder, "kilns")["results"]
    assert "The kiln fires at dawn" in result["snippet"] and len(result["snippet"]) <= 400
