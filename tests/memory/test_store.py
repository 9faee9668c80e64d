import random
import subprocess
import sys
import time

import pytest

from context_lifecycle.errors import InvalidFile, Refused, UsageError
from context_lifecycle.memory.check import check, mend_index
from context_lifecycle.memory.note import MAX_NOTE_BYTES
from tests.memory.notes import TOKEN, found, put, save, write

WRITER = """
import sys
from context_lifecycle.memory.note_store import Store

store, who = Store(sys.argv[1]), sys.argv[2]
for n in range(int(sys.argv[3])):
    store.save(f"{who}-{n}", type="user", description="d", body="text " * 200 + "end")
    store.save("shared", type="user", description="d", body="end", aliases=[f"by {who} {n}"])
    print(f"{who}-{n}", flush=True)
"""


def writer(store, who, notes):
    argv = [sys.executable, "-c", WRITER, store.root, who, str(notes)]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, text=True)


def test_a_note_is_in_claude_codes_format(store, folder):
    save(store, "Run migrations", description="See: issue #12", body="Migrate.")
    note = store.read("run-migrations.md")
    assert list(note.frontmatter) == ["name", "description", "metadata"]
    assert (note.description, note.frontmatter["metadata"]["type"]) == ("See: issue #12", "project")
    assert store.index() == "- [run-migrations](run-migrations.md) — See: issue #12\n"


def test_an_update_keeps_what_it_was_not_told_to_change(store, folder):
    header = "# mine\nname: DB Pool\ncreated: 2024-01-02  # then\ntype: user\naliases: [pool]\n"
    file = write(folder, "project_db.md", f"---\n{header}metadata:\n  node_type: memory\n---\nOld.")
    write(folder, "MEMORY.md", "# Notes\r\n* [Mine](./project_db.md) — old\r\nProse")
    saved = save(store, "db-pool", description="new", aliases=["Pool", "bouncer"])
    assert not saved.created and len(store.notes()) == 1
    assert file.read_text().startswith("---\n# mine\nname: DB Pool\ncreated: 2024-01-02  # then\n")
    note = saved.note
    assert (note.type, note.aliases, note.body) == ("project", ["pool", "bouncer"], "Old.")
    assert note.fields["node_type"] == "memory" and "aliases" in note.frontmatter
    assert store.index() == "# Notes\r\n* [Mine](project_db.md) — new\r\nProse"


def test_metadata_and_unlisted_folders(store):
    save(store, "one", folder="lessons", metadata={"role": "db", "gone": 1}, body="vacuum")
    saved = save(store, "one", folder="lessons", metadata={"gone": None})
    assert saved.note.fields["role"] == "db" and "gone" not in saved.note.fields
    assert found(store.root, "vacuum") == ("leads", ["one"])
    assert store.index() == "" and check(store) == []
    assert save(store, "one").created  # a plain note never overwrites a lesson


@pytest.mark.parametrize(
    "name",
    ["../x", "/etc/x", "a/b", "a\\b", "..", ".git", "~", "", "!!", "MEMORY", "a\0", "x" * 300],
)
def test_a_name_is_never_a_path(store, tmp_path, name):
    with pytest.raises(UsageError):
        save(store, name)
    assert not list(tmp_path.rglob("*.md"))


@pytest.mark.parametrize("link", ["x.md", "MEMORY.md"])
def test_links_out_of_the_store_are_neither_read_nor_written(store, folder, tmp_path, link):
    outside = write(tmp_path, "outside.md", "private words")
    (folder / link).symlink_to(outside)
    assert found(folder, "private") == ("none", [])
    with pytest.raises(Refused, match="outside the store"):
        save(store, "x")
    assert outside.read_text() == "private words" and store.notes() == []


@pytest.mark.parametrize(
    "field",
    [{"body": TOKEN}, {"description": TOKEN}, {"aliases": [TOKEN]}, {"metadata": {"a": TOKEN}}],
)
def test_secrets_are_refused_without_being_repeated(store, folder, field):
    with pytest.raises(Refused, match="secret") as refusal:
        save(store, "x", **field)
    assert TOKEN not in str(refusal.value) and not list(folder.iterdir())


@pytest.mark.parametrize(
    "field", [{"body": "x" * MAX_NOTE_BYTES}, {"description": "x " * 600}, {"body": "caf\udce9"}]
)
def test_what_is_too_large_or_not_text_is_refused(store, field):
    with pytest.raises(UsageError):
        save(store, "x", **field)
    assert store.notes() == []


def test_broken_frontmatter_is_not_overwritten(store, folder):
    file = write(folder, "x.md", "---\nname: x\nname: y\n---\n")
    with pytest.raises(InvalidFile, match=r"x\.md .* line 3"):
        save(store, "x")
    assert file.read_text() == "---\nname: x\nname: y\n---\n"


def test_awkward_text_stays_one_entry_of_the_index(store):
    for _ in range(2):
        save(store, "C# tips", description="a\nb [see](other.md) <!--")
        save(store, "C++ tips")
    assert len(store.index().splitlines()) == 2 and check(store) == []


def test_superseding_and_going_back(store, folder):
    save(store, "tabs")
    save(store, "spaces", supersedes=["tabs"])
    assert "tabs" not in store.index() and found(folder, "tabs") == ("match", ["spaces"])
    assert "still supersedes" in save(store, "tabs").warnings[0] and "tabs" not in store.index()
    save(store, "tabs", supersedes=["spaces"])
    assert "spaces" not in store.index() and found(folder, "spaces") == ("match", ["tabs"])
    assert check(store) == []


@pytest.mark.parametrize(("old", "error"), [("absent", Refused), ("x", UsageError)])
def test_superseding_needs_another_note(store, folder, old, error):
    before = put(folder, "x").read_bytes()
    with pytest.raises(error):
        save(store, "x", supersedes=[old])
    assert (folder / "x.md").read_bytes() == before


def test_concurrent_writers_lose_nothing(store):
    writers = [writer(store, f"w{n}", 4) for n in range(6)]
    while any(each.poll() is None for each in writers):  # a reader shares their cache
        assert found(store.root, "shared")[1] in ([], ["shared"])
        time.sleep(0.02)
    done = [name for each in writers for name in each.communicate()[0].split()]
    assert len(done) == 24 and len(store.read("shared.md").aliases) == 24
    assert len(store.index().splitlines()) == 25 and check(store) == []


def test_sigkill_at_random_moments(store, folder):
    moments, done = random.Random(7), []
    for attempt in range(12):
        process = writer(store, f"k{attempt}", 1000)
        done.append(process.stdout.readline().strip())  # so the last kill left no lock held
        time.sleep(moments.uniform(0, 0.06))
        process.kill()
        done += process.communicate()[0].split()
    assert all(not note.flaws and note.body.endswith("end") for note in store.notes())
    aliases = store.read("shared.md").aliases
    for name in done:
        assert f"({name}.md)" in store.index() and f"by {name.replace('-', ' ')}" in aliases
        assert found(folder, name) == ("match", [name])
    # A kill between a note and its line leaves an orphan that was never acknowledged.
    assert {flaw.kind for _, flaw in check(store)} <= {"orphan"}
    mend_index(store)
    save(store, "after")
    assert check(store) == [] and not list(folder.glob(".*.part"))
