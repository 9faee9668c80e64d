import os
import sqlite3
from pathlib import Path

import pytest

from context_lifecycle.memory import catalog
from context_lifecycle.memory.catalog import store_source
from tests.memory.notes import found, put, write


def cache_of(folder):
    return Path(catalog.cache_file(store_source(str(folder))))


@pytest.mark.parametrize("age", ["fresh", "old"])
def test_hand_edits_are_picked_up(folder, age):
    file = put(folder, "pet", "otter")
    times = (1e9, 1e9) if age == "old" else None
    os.utime(file, times)
    assert found(folder, "otter")[1] == ["pet"]
    os.utime(put(folder, "pet", "heron"), times)  # the same size, and the same time
    assert (found(folder, "otter")[1], found(folder, "heron")[1]) == ([], ["pet"])
    file = file.rename(folder / "bird.md")
    assert found(folder, "heron")[1] == ["bird"]
    file.unlink()
    assert found(folder, "heron")[1] == []
    assert list(folder.iterdir()) == []


def test_unchanged_notes_are_not_read_again(folder):
    os.utime(put(folder, "pet"), (1e9, 1e9))
    source, read = store_source(str(folder)), []
    counting = source.replace(read=lambda *args: read.append(args) or source.read(*args))
    for _ in range(2):
        assert list(catalog.consult(counting, lambda opened: opened.ids)) == ["pet.md"]
    assert len(read) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"junk" * 500,
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:8192] + b"\xff" * (len(data) - 8192),
        lambda data: data[:-20_000] + b"\0" * 20_000,
    ],
)
def test_a_corrupt_cache_is_rebuilt(folder, damage):
    os.utime(put(folder, "pet", "otter"), (1e9, 1e9))
    found(folder, "otter")
    cache = cache_of(folder)
    cache.write_bytes(damage(cache.read_bytes()))
    assert found(folder, "otter") == ("leads", ["pet"])
    assert sqlite3.connect(cache).execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_recall_works_when_no_cache_can_be_written(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(write(tmp_path, "a-file", "")))
    put(folder, "pet", "otter")
    assert found(folder, "otter") == ("leads", ["pet"])


def test_a_busy_cache_is_copied_and_kept(folder, monkeypatch):
    monkeypatch.setattr(catalog, "_BUSY_SECONDS", 0.01)
    found(folder, "otter")
    holder = sqlite3.connect(cache_of(folder))
    holder.execute("BEGIN IMMEDIATE")
    put(folder, "pet", "otter")
    assert found(folder, "otter") == ("leads", ["pet"]) and cache_of(folder).exists()
    holder.close()


def test_odd_files_do_not_stop_a_search(folder):
    os.mkfifo(folder / "pipe.md")
    (folder / "loop.md").symlink_to(folder / "loop.md")
    (folder / "folder.md").mkdir()
    write(folder, ".obsidian/x.md", "otter")
    write(folder, "sub/MEMORY.md", "otter")
    write(folder, os.fsdecode(b"caf\xe9.md"), "otter")
    assert found(folder, "otter") == ("leads", [os.fsdecode(b"caf\xe9")])
