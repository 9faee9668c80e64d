"""The commands as a person types them."""

import os
import sys

import pytest

from tests.memory.notes import names, put, write

ADD = ("add", "Use pnpm", "--type", "feedback", "--description", "Installing packages")


def test_add_list_show_recall(memory, tmp_path):
    assert "0 notes" in memory("list").out
    assert memory("recall", "pnpm", "--json").json["status"] == "none"
    assert not (tmp_path / "home" / ".agents").exists()
    root = memory("init", "--json").json["store"]
    added = memory(*ADD, "--body", "Not \x1b[2Jnpm.", "--alias", "installer", "--json").json
    assert added["created"] and added["path"] == f"{root}/use-pnpm.md"
    assert "Updated" in memory(*ADD).out
    [row] = memory("list", "--json").json["notes"]
    assert (row["name"], row["type"], row["status"]) == ("use-pnpm", "feedback", "current")
    assert memory("list", "--type", "user", "--json").json["notes"] == []
    assert memory("show", added["path"], "--json").json["body"] == "Not \x1b[2Jnpm."
    for printed in (memory("show", "installer").out, memory("recall", "use", "pnpm").out):
        assert "Not \\x1b[2Jnpm." in printed
    assert "No note" in memory("show", "../../etc/passwd", code=1).err


@pytest.mark.parametrize("command", [("recall", "x"), ("list",), ("check",), ("show", "x")])
def test_a_mistyped_store_is_an_error_not_a_miss(memory, command):
    assert "no store at" in memory(*command, "--store", "absent", code=1).err


def test_the_config_names_the_store(memory, tmp_path, monkeypatch):
    config = write(tmp_path, "app/.context/config.yaml", "memory:\n  store: team/notes\n")
    monkeypatch.chdir(config.parent)
    assert memory("init", "--json").json["store"] == str(tmp_path / "app/team/notes")
    config.write_text("memory:\n  stor: team/notes\n")
    assert "rename it to store" in memory(*ADD, code=1).err


def test_all_projects(memory, tmp_path):
    memory(*ADD, "--body", "A kiln is mentioned.")
    put(tmp_path / "home/.agents/memory/other", "firing", "Kiln temperature is 1200.")
    assert names(memory("recall", "kiln temperature", "--json").json) == ["use-pnpm"]
    everywhere = memory("recall", "kiln temperature", "--all-projects", "--json").json
    assert names(everywhere) == ["firing", "use-pnpm"]
    put(tmp_path / "home/.agents/memory/other", "use-pnpm")
    assert memory("recall", "use pnpm", "--all-projects", "--json").json["status"] == "ambiguous"


def test_history(memory, tmp_path):
    state = write(tmp_path, ".context/config.yaml", "{}").parent
    write(state, "sessions/a/checkpoints/c1.yaml", "operator_summary: Rewrote the tokenizer\n")
    write(state, "archived/b/checkpoints/c2.yml", "broken: [tokenizer\n")
    write(state, "tmp/sessions/c/draft.yaml", "observed:\n  files_changed: [src/tokenizer.py]\n")
    write(state, "tmp/sessions/d/summary.md", "Edited the tokenizer twice.")
    for age, file in enumerate(sorted(state.glob("**/*.y*ml")), 1):
        os.utime(file, (age, age))
    assert memory("recall", "tokenizer", "--json").json["status"] == "none"
    answer = memory("recall", "tokenizer", "--history", "--json").json
    assert (answer["status"], sorted(names(answer))) == ("leads", ["c1", "c2", "draft", "summary"])
    assert memory("recall", "operator", "--history", "--json").json["status"] == "none"
    latest = memory("recall", "what did I change last time?", "--history", "--json").json
    assert names(latest) == ["summary", "draft", "c1", "c2"]


def test_recall_under_an_ascii_locale(repo):
    put(repo.root / "notes", "厨房", "The café opens at nine.")
    write(repo.root / "notes", "90 系统文件/canonical_sources.psv", "1|canteen|厨房.md|\n")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    answer = repo.json("memory", "recall", "canteen", "--store", "notes", env=plain)
    assert (answer["status"], answer["results"][0]["snippet"]) == (
        "match",
        "The café opens at nine.",
    )


def test_body_from_stdin_and_a_light_recall(repo):
    repo.write(".context/config.yaml", "memory:\n  store: notes\n")
    repo.cl("memory", *ADD, "--body", "-", stdin="It's $HOME.\n")
    timed = (sys.executable, "-X", "importtime", "-m", "context_lifecycle")
    result = repo.run(*timed, "memory", "recall", "pnpm")
    assert "It's $HOME." in result.stdout
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "sqlite3" in loaded and not loaded & {"rich", "numpy", "mcp"}
    assert repo.git("status", "--porcelain", "-uall", "notes").split()[1::2] == [
        "notes/.gitattributes",
        "notes/MEMORY.md",
        "notes/use-pnpm.md",
    ]
