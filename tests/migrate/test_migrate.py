import json
import shutil
from collections import Counter

import pytest
import yaml

from context_lifecycle.io import file_edit
from context_lifecycle.setup import migration
from tests.host import Host
from tests.project import DATA
from tests.workplace import Workplace

FLAT = ".context/sessions/s-migrated"
HANDOFF = "handoffs/handoff-20260301-1000-fix.yaml"


@pytest.fixture
def old(tmp_path):
    place = Workplace(tmp_path)
    place.git("init", "-q", "-b", "main")
    for name in ("context", "claude"):
        shutil.copytree(DATA / "formats/context-0.1" / name, place.root / f".{name}")
    return place


def replace_in(place, name, before, after):
    text = (place.root / name).read_text()
    assert before in text
    place.write(name, text.replace(before, after))


def values(place):
    """Every value in every document, with the last part of its key."""

    def leaves(value, key=""):
        if isinstance(value, dict):
            return [leaf for name, item in value.items() for leaf in leaves(item, name)]
        if isinstance(value, list):
            return [leaf for item in value for leaf in leaves(item, key)]
        return [(key.rpartition(".")[2], repr(value))]

    documents = (
        yaml.load(text, yaml.BaseLoader)
        for name, text in place.files().items()
        if name.endswith(".yaml")
    )
    return Counter(leaf for document in documents for leaf in leaves(document))


def test_a_dry_run_changes_nothing_and_says_what_the_real_one_does(old):
    before = old.files()
    planned = old.json("migrate", "--dry-run")
    assert old.files() == before
    assert not (old.root / ".context/tmp").exists()
    assert old.json("migrate") == planned | {"dry_run": False}


def test_no_field_or_comment_is_lost(old):
    before, capsule = values(old), old.files()[".context/active/inv-20260301-rounding.yaml"]
    old.cl("migrate")
    after = old.files()
    assert values(old) == before
    assert after[f"{FLAT}/active/inv-20260301-rounding.yaml"] == capsule
    assert b"# kept small on purpose" in after[f"{FLAT}/{HANDOFF}"]
    assert b"# one shift" in after[".context/config.yaml"]
    assert b"# from the pager" in after[f"{FLAT}/handoffs/queued-earlier.yaml.bak"]
    assert ".context/templates/investigation_capsule.template.yaml" in after
    assert not (old.root / ".context/handoffs").exists()
    old.cl("check")


def test_the_work_resumes_and_its_limits_bind(old):
    assert "flat layout" in old.cl("check", code=1).stdout
    old.cl("migrate")
    old.resume("s-migrated")
    host = Host(old)
    brief = host.begin().context
    assert "Narrowed it to line rounding" in brief and "Totals are a cent short" in brief
    assert "Long forgotten" not in brief
    assert not host.write("src/vendor/lib.py").allowed
    assert [host.read().allowed for _ in range(4)] == [True, True, True, False]


def test_it_lists_the_limits_that_now_bind(old):
    limits = "\n".join(old.json("migrate", "--dry-run")["limits"])
    for limit in (
        *("lease.max_tool_calls: 3 ", "lease.max_minutes: 30", "lease.expires_at: 2026-03-01"),
        *("allowed_subagents: 0", "forbidden_paths: src/vendor/ ", "validation_command: pytest -q"),
        *("allowed_tools: Read, Bash", "loop.max_cycle_minutes: 60", "worker investigator: "),
    ):
        assert limit in limits
    assert "500" not in limits  # an older handoff
    assert "999" not in limits  # an archived session


def test_only_the_old_hooks_are_replaced(old):
    old.cl("migrate")
    assert json.loads((old.root / ".claude/settings.json").read_text()) == {
        "permissions": {"allow": ["Bash(make:*)"]},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make notify"}]}]},
    }
    assert "settings.local.json" not in old.git("status", "--porcelain", "-uall")


def test_somebody_elses_stop_script_stays(old):
    old.write(".claude/hooks/stop.sh", "say done\n")
    theirs = {
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": ".claude/hooks/stop.sh"}]}]}
    }
    old.write(".claude/settings.json", json.dumps(theirs))
    assert "Run `cl init`" in old.cl("migrate").stdout
    assert json.loads((old.root / ".claude/settings.json").read_text()) == theirs


def test_it_can_be_stopped_and_repeated(old, tmp_path, monkeypatch):
    twin = Workplace(tmp_path, "twin")
    shutil.copytree(old.root / ".context", twin.root / ".context")
    twin.cl("migrate")
    move, allowed = migration.move, iter(range(3))

    def dying(*paths):
        if next(allowed, None) is None:
            raise SystemExit(137)
        move(*paths)

    with monkeypatch.context() as patched:
        patched.setattr("context_lifecycle.setup.migration.move", dying)
        old.quick("migrate", code=137)
    old.cl("migrate")
    after = old.files()
    assert {n: text for n, text in after.items() if n.startswith(".context/")} == twin.files()
    assert old.cl("migrate").stdout.startswith("Nothing to change.")
    assert old.files() == after


@pytest.mark.parametrize("folder", [".context/state/", "state", "ops/state/"])
def test_folders_of_the_users_choosing(old, folder):
    replace_in(old, ".context/config.yaml", ".context/active/", folder)
    flat = folder if folder.startswith((".", "ops")) else f".context/{folder}"
    old.write(f"{flat}/mine.yaml", "capsule_id: flat\n")
    old.write(f"{flat}/compose.yaml", "services: {}\n")
    session = ".context/sessions/s-2026-03-02-9f3a"
    old.write(f"{session}/{folder.removeprefix('.context/')}/export.yaml", "capsule_id: own\n")
    assert "guard.capsule_path" in old.cl("check", code=1).stdout
    old.cl("migrate")
    files = old.files()
    assert files[f"{FLAT}/active/mine.yaml"] == b"capsule_id: flat\n"
    assert files[f"{session}/active/export-2.yaml"] == b"capsule_id: own\n"
    assert (old.root / flat / "compose.yaml").exists()
    old.cl("check")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("max_tool_calls", "max_tool_cals"),
        ("policy: write_allowed", "policy: readonly"),
        ("expires_at: 2026-03-01T10:30:00Z", "expires_at: soon"),
        ("max_minutes: 30", "max_minutes: [30"),
    ],
)
def test_a_limit_that_cannot_be_read_is_not_quietly_dropped(old, before, after):
    replace_in(old, f".context/{HANDOFF}", before, after)
    files = old.files()
    [problem] = old.json("migrate", code=1)["problems"]
    assert problem.startswith(f".context/{HANDOFF}:") and old.files() == files


@pytest.mark.parametrize(
    ("head", "code"),
    [('"0.2"\nmanifest_scope: platform', 0), ("0.2", 0), ('"0.3"', 1), ("0.1\ninclude: [gone]", 1)],
)
def test_the_hooks_are_swapped_only_for_a_config_that_they_can_read(old, head, code):
    replace_in(old, ".context/config.yaml", 'clp_version: "0.1"', f"clp_version: {head}")
    files = old.files()
    old.cl("migrate", code=code)
    assert old.files() == files if code else Host(old).read().allowed


def test_a_write_that_fails_takes_the_rest_back(old, monkeypatch):
    write = file_edit.write_atomic

    def full_disk(path, data):
        if path.endswith("settings.json"):
            raise OSError(28, "No space left on device", path)
        write(path, data)

    before = old.files(), sorted(old.root.glob(".context/**/"))
    monkeypatch.setattr(file_edit, "write_atomic", full_disk)
    assert "No space left" in old.quick("migrate", code=1).stderr
    assert (old.files(), sorted(old.root.glob(".context/**/"))) == before


def test_windows_files_keep_their_line_endings(old):
    path = old.root / ".context" / HANDOFF
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    old.cl("migrate")
    text = old.files()[f"{FLAT}/{HANDOFF}"]
    assert b"# kept small" in text and text.count(b"\n") == text.count(b"\r\n")


def test_without_a_config_or_without_anything(old, tmp_path):
    (old.root / ".context/config.yaml").unlink()
    old.cl("migrate", cwd=old.root / ".claude")
    old.cl("check")
    assert "cl init" in Workplace(tmp_path, "empty").cl("migrate", code=3).stderr
