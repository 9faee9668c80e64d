import hashlib
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lifecycle.memory.check import hidden_text
from context_lifecycle.memory.note import MAX_NOTE_BYTES, parse_note, render_note
from tests.memory.notes import ask, found, write
from tests.project import DATA

CLEAN = (
    "---\nname: pool\ndescription: Pool size\nmetadata:\n  type: project\n---\n\nUse pgbouncer.\n"
)


@pytest.mark.parametrize(
    ("data", "flaws"),
    [
        pytest.param(CLEAN, [], id="clean"),
        pytest.param("\ufeff" + CLEAN, ["bom"], id="BOM"),
        pytest.param(CLEAN.replace("\n", "\r\n"), ["crlf"], id="CRLF"),
        pytest.param(CLEAN.replace("\n", "\r"), ["crlf"], id="CR"),
        pytest.param("\n\n" + CLEAN.replace("---", "--- "), [], id="stray blanks"),
        pytest.param(CLEAN.replace("metadata:\n  ", ""), [], id="top-level type"),
        pytest.param(CLEAN.replace("type: project", "Type: Project"), [], id="capitals"),
        pytest.param(CLEAN.replace("Pool size", "“Pool size”"), [], id="curly quotes"),
        pytest.param("---\n" + CLEAN, [], id="doubled opening"),
        pytest.param(CLEAN.replace("project", "ｐroject."), [], id="full width, full stop"),
        pytest.param(CLEAN.replace("pgb", "\x1b[32mpgb"), [], id="colour codes"),
        pytest.param(CLEAN.replace("  type", "\ttype"), ["broken-yaml"], id="tab"),
        pytest.param(CLEAN.replace("meta", "x: [a\nmeta"), ["broken-yaml"], id="open bracket"),
        pytest.param(CLEAN.replace("meta", "name: pool\nmeta"), ["broken-yaml"], id="duplicate"),
        pytest.param(CLEAN.replace("project\n---", "project"), ["broken-yaml"], id="never closed"),
        pytest.param(CLEAN.replace("meta", "expires: 1/2/24\nmeta"), ["bad-date"], id="vague date"),
    ],
)
def test_a_note_as_people_save_it(folder, data, flaws):
    file = write(folder, "x.md", data)
    note = parse_note("x.md", file.read_bytes())
    assert (note.name, note.description, note.type) == ("pool", "Pool size", "project")
    assert [flaw.kind for flaw in note.flaws] == flaws
    [result] = ask(folder, "pgbouncer")["results"]
    assert result["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    "typed",
    ["[db, Big pool]", "db, Big pool", "db; Big pool", "\n- db\n-\n- '[[Big pool|x]]'"],
)
@pytest.mark.parametrize("broken", ["", "why: a: b\n"])
def test_aliases_however_typed(typed, broken):
    note = parse_note("x.md", f"---\n{broken}aliases: {typed}\n---\n".encode())
    assert note.aliases == ["db", "Big pool"]


def test_an_unquoted_wiki_link_is_a_name():
    assert parse_note("x.md", b"---\nsupersedes: [[old]]\n---\n").supersedes == ["old"]


def test_no_frontmatter(folder):
    write(folder, "deep/Release Steps.md", "Tag, then publish.")
    assert found(folder, "release steps") == ("match", ["Release Steps"])
    assert found(folder, "publishing") == ("leads", ["Release Steps"])


def test_recall_says_why_a_note_could_not_be_read(folder):
    write(folder, "x.md", CLEAN.encode("utf-16"))
    assert "x.md: it is not UTF-8" in ask(folder, "pgbouncer")["warnings"][0]


def test_a_huge_note_is_read_in_part_and_hashed_whole(store, folder):
    data = CLEAN.encode() + b" " * MAX_NOTE_BYTES * 2
    write(folder, "x.md", data)
    note = store.read("x.md")
    assert note.flaw("too-large") and note.sha256 == hashlib.sha256(data).hexdigest()


def test_an_alias_bomb_is_a_flaw():
    levels = "".join(f"k{n}: &k{n} [{f'*k{n - 1},' * 9}]\n" for n in range(1, 12))
    assert parse_note("x.md", f"---\nk0: &k0 a\n{levels}---\n".encode()).flaw("broken-yaml")


@settings(max_examples=60)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\x85")), st.text("-\n: a#"))
def test_any_text_survives_a_round_trip(value, body):
    fields = {"name": "n", "metadata": {"key": value}}
    note = parse_note("x.md", render_note(fields, body.strip("\n")).encode())
    assert (note.frontmatter, note.body) == (fields, body.strip("\n"))


def test_a_store_from_release_1_0_opens(tmp_path, memory):
    folder = shutil.copytree(DATA / "formats" / "memory-1.0", tmp_path / "old")
    assert found(folder, "use npm") == ("match", ["use-pnpm"])
    assert found(folder, "包管理器") == ("match", ["use-pnpm"])
    memory("check", "--store", folder, "--stale-days", 100_000)


@pytest.mark.parametrize(
    "typed",
    ["Rule: one coat", "*never* two", '"Wet" paint', "[WIP] coats", "`a`: b", "@ten: 100%", "Do:"],
)
def test_a_description_that_is_not_yaml_is_read_and_can_be_updated(store, folder, typed):
    head = f"name: paint\ndescription: {typed}\n# mine\nmetadata:\n  why: {typed}\n  seen: 3\n"
    write(folder, "paint.md", f"---\n{head}---\nThin it first.\n")
    assert store.read("paint.md").description == typed
    note = store.save("paint", type="user", description="Painting").note
    assert (note.text("why"), note.fields["seen"], note.body) == (typed, 3, "Thin it first.")
    assert note.flaws == () and "# mine" in note.frontmatter_text


@pytest.mark.parametrize(
    ("head", "why"),
    [
        ("description: see PR #42", "comment"),
        ("name: #1 rule", "comment"),
        ("description: &more of it", "syntax"),
        ("description: null", "syntax"),
        ("description: one\nDescription: two", "twice"),
        ("description: one\nmetadata:\n  description: two", "`metadata`"),
        ("meta:\n  description: one", "indented"),
        ('name: ""\n---\n\n---\nname: real', "second"),
        ('description: "see #42,\\n \\u00e9" # mine', ""),
        ("description: >-\n  name: folded\nauthor:\n  name: Ada", ""),
        ("description: C# in C:\\new\nname: 1.10\nmetadata:\n  name: ''", ""),
    ],
)
def test_check_says_why_a_name_or_description_is_hidden(head, why):
    problems = [f.problem for f in hidden_text(parse_note("x.md", f"---\n{head}\n---\n".encode()))]
    assert [why in problem for problem in problems] == [True] * bool(why)
