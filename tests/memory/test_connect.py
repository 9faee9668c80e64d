import json
import tomllib

import pytest

from context_lifecycle.memory.connect import BEGIN, END
from tests.memory.notes import put, write


def files(base):
    return {path: path.read_bytes() for path in base.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "before", [None, b"# Mine\n", b"no newline", b"\xef\xbb\xbfa\r\nb\r\n", b"caf\xe9\n\n"]
)
def test_a_block_comes_and_goes_without_a_trace(tmp_path, memory, before):
    file = tmp_path / "AGENTS.md" if before is None else write(tmp_path, "AGENTS.md", before)
    memory("connect", file)
    after = file.read_bytes()
    assert after.startswith(before or b"") and after.count(BEGIN.encode()) == 1
    assert "Nothing to change" in memory("connect", file).out
    memory("disconnect", file)
    assert (file.read_bytes() if file.exists() else None) == before


def test_text_around_a_block_is_left_alone(tmp_path, memory):
    file = write(tmp_path, "AGENTS.md", f"above\n\n{BEGIN}\nold\n{END}\n\nbelow\n")
    memory("connect", file)
    text = file.read_text()
    assert text.startswith(f"above\n\n{BEGIN}\n## Shared") and text.endswith(f"{END}\n\nbelow\n")
    memory("disconnect", file)
    assert file.read_text() == "above\n\nbelow\n"


@pytest.mark.parametrize(
    "text", [BEGIN, END, END + BEGIN, (BEGIN + END) * 2, BEGIN[:-3] + "\n" + END]
)
@pytest.mark.parametrize("command", ["connect", "disconnect"])
def test_broken_markers_stop_it_before_any_write(tmp_path, memory, text, command):
    write(tmp_path, "home/.codex/AGENTS.md", text)
    before = files(tmp_path)
    assert "AGENTS.md:1: the memory block's markers" in memory(command, "codex", code=1).err
    assert files(tmp_path) == before


@pytest.mark.parametrize("target", ["claude", "codex", "GEMINI.md"])
def test_dry_run_writes_nothing(tmp_path, memory, target):
    assert "+++ " in memory("connect", target, "--dry-run").out
    assert list(tmp_path.rglob("*")) == [tmp_path / "home"]


@pytest.mark.parametrize("before", [{"model": "m"}, {"autoMemoryDirectory": "~/elsewhere"}])
def test_claude(tmp_path, folder, memory, before):
    file = write(tmp_path, ".claude/settings.local.json", json.dumps(before))
    memory("connect", "claude", "--store", folder)
    assert json.loads(file.read_text()) == {**before, "autoMemoryDirectory": str(folder)}
    for _ in range(2):
        memory("disconnect", "claude", "--store", folder)
        assert json.loads(file.read_text()) == before


@pytest.mark.parametrize("is_chosen", [False, True])
def test_claude_codes_own_notes_come_along(tmp_path, folder, memory, is_chosen):
    name = "".join(c if c.isalnum() else "-" for c in str(tmp_path))
    own = tmp_path / ("chosen" if is_chosen else f"home/.claude/projects/{name}/memory")
    if is_chosen:
        write(
            tmp_path, ".claude/settings.local.json", json.dumps({"autoMemoryDirectory": str(own)})
        )
    for place, body in ((own, "theirs"), (folder, "ours")):
        put(place, "kiln", body)
        put(place, "same", "alike")
        write(place, "MEMORY.md", "# Notes\n- [Kiln](kiln.md) — fire\n- [Same](same.md)")
    write(own, "MEMORY.md", (own / "MEMORY.md").read_text() + "\nPrefers tabs.\n")
    put(own, "deep/unlisted", "glaze")
    write(own, "latin.md", b"caf\xe9")
    before = files(own)
    memory("connect", "claude", "--store", folder)
    assert files(own) == before and "ours" in (folder / "kiln.md").read_text()
    for theirs, ours in {"kiln.md": "kiln-claude.md", "latin.md": "latin.md"}.items():
        assert (folder / ours).read_bytes() == (own / theirs).read_bytes()
    assert (folder / "MEMORY.md").read_text().splitlines()[:5] == [
        "# Notes",
        "- [Kiln](kiln.md) — fire",
        "- [Same](same.md)",
        "- [Kiln](kiln-claude.md) — fire",
        "Prefers tabs.",
    ]
    assert "(deep/unlisted.md)" in (folder / "MEMORY.md").read_text()
    (folder / "latin.md").unlink()
    assert "Nothing to change" in memory("connect", "claude", "--store", folder).out


@pytest.mark.parametrize(
    "config",
    [
        None,
        '# mine\nmodel = "m"\n\n[tools]\nx = 1\n',
        '[sandbox_workspace_write]\nwritable_roots = ["/a"]\n\n[tools]\nx = 1\n',
        '[sandbox_workspace_write]\nwritable_roots = [\n  "/a", # mine\n]\n',
        'sandbox_workspace_write.writable_roots = ["/a"]\n',
        'sandbox_workspace_write = { writable_roots = ["/a"] }\n',
        'model = "m"\r\n',
    ],
)
def test_codex(tmp_path, folder, memory, config):
    override = write(tmp_path, "home/.codex/AGENTS.override.md", "Mine.\n")
    file = override.with_name("config.toml")
    if config:
        write(file.parent, file.name, config)
    before = tomllib.loads(config or "")
    roots = before.get("sandbox_workspace_write", {}).get("writable_roots", [])
    for store in (folder, tmp_path / "second", folder):
        memory("connect", "codex", "--store", store)
    after = tomllib.loads(file.read_text())["sandbox_workspace_write"]["writable_roots"]
    assert after == [*roots, str(folder), str(tmp_path / "second")]
    assert f"--store {folder}" in override.read_text()
    file.write_bytes(file.read_bytes() + b'\n[projects."/p"]\ntrust_level = "trusted"\n')
    memory("disconnect", "codex")
    assert override.read_text() == "Mine.\n"
    assert tomllib.loads(file.read_text()) == {
        **before,
        "projects": {"/p": {"trust_level": "trusted"}},
    }
    assert file.read_text().count("# mine") == (config or "").count("# mine")


@pytest.mark.parametrize(
    ("target", "path", "text"),
    [
        ("claude", ".claude/settings.local.json", "{,}"),
        ("codex", "home/.codex/config.toml", "= 1"),
        ("codex", "home/.codex/config.toml", "sandbox_workspace_write.writable_roots = 1"),
    ],
)
def test_unreadable_settings_are_left_alone(tmp_path, memory, target, path, text):
    file = write(tmp_path, path, text)
    assert str(file) in memory("connect", target, code=1).err
    assert files(tmp_path) == {file: text.encode()}


def test_a_misspelt_client_does_not_become_a_file(tmp_path, memory):
    memory("connect", "cluade", code=2)
    assert files(tmp_path) == {}
