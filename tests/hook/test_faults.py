"""Whatever breaks, the hook blocks or recovers, says why, and leaves the way out open."""

import json
import shutil
import sys
import time

import pytest

from tests.host import Host
from tests.project import Project

CHECKPOINT = "cl checkpoint --summary saved"
# Every write fails, for root too, as on a full or read-only disk.
NO_WRITES = ("sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$@"', "-")


def tmp_of(project, session):
    return project.root / ".context/tmp/sessions" / session


def test_a_broken_config_blocks_with_what_cl_check_says(project, host):
    project.write(".context/config.yaml", "workers:\n  - id: a\n    max_tool_cals: 3\n")
    said = project.cl("check", code=1).stdout.rpartition("\nChecked")[0]
    assert said.startswith(".context/config.yaml:3: workers[0].max_tool_cals")
    assert said in host.read().reason
    assert "is saved" in host.bash(CHECKPOINT).context
    assert host.stop().allowed


@pytest.mark.parametrize("runtime", ["claude", "codex"])
def test_an_unreadable_payload_blocks_a_call_and_never_a_stop(project, runtime):
    host = Host(project, runtime)
    nameless, shapeless = "{}", '{"tool_name": "Bash", "tool_input": {"command": 1}}'
    for payload in ("", "{", "[]", "[" * 100_000, nameless, shapeless):
        assert "[guard-fault]" in host.send("PreToolUse", payload).reason
        assert host.send("Stop", payload).allowed


@pytest.mark.parametrize(
    "env",
    [{"CL_SESSION_ID": "s-none"}, {"CL_SESSION_ID": "../x"}, {"CL_ANCHOR": "/no/such/folder"}],
)
def test_variables_that_name_nothing_block(host, env):
    host.env = env
    assert next(iter(env.values())) in host.read().reason
    assert host.stop().allowed


def test_the_c_locale_and_a_non_ascii_path_change_nothing(tmp_path):
    project = Project(tmp_path, "dépôt 项目")
    project.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    project.cl("init")
    lease = ("--forbid", "privé/", "--task", "Répare ✓")
    project.enter(json.loads(project.cl("session", "start", *lease, "--json").stdout))
    host = Host(project)
    assert "Répare ✓" in host.begin().context
    assert not host.write("privé/x").allowed
    assert host.write("café").allowed
    project.cl("checkpoint", "--summary", "déjà ✓")
    assert project.documents("checkpoints")[0]["operator_summary"] == "déjà ✓"
    assert project.documents("checkpoints")[0]["observed"]["files_changed"] == ["café"]


@pytest.mark.parametrize("is_named", [True, False])
def test_a_deleted_tmp_is_not_a_fresh_budget(project, host, is_named):
    if is_named:
        project.start()
    assert host.write("out").allowed
    shutil.rmtree(project.root / ".context/tmp")
    assert "lost its journal" in host.read().reason
    assert "is saved" in host.bash(CHECKPOINT).context


def test_a_session_keeps_its_terms_when_git_takes_its_files_away(project, host):
    project.configure(workers=[{"id": "default", "forbidden_paths": ["infra/"]}])
    assert host.read().allowed
    (project.root / ".context/config.yaml").unlink()
    heard = host.write("infra/x")
    assert "[forbidden-path]" in heard.reason
    assert "config.yaml is gone" in heard.to_user
    assert "config.yaml is gone" in Host(project).begin().to_user


@pytest.mark.parametrize(
    ("file", "damage", "calls_left"),
    [
        ("policy.cache", lambda data: data.replace(b": 4", b": 9"), 3),
        ("policy.cache", lambda data: b"\0" * 40, 3),
        ("usage.json", lambda data: data[:9], 3),
        ("journal.jsonl", lambda data: data + b'{"at":1,"event":"ca', 3),
        ("journal.jsonl", lambda data: data[:-30] + b"\xff\xfe\n", 3),
        ("journal.jsonl", lambda data: b"\0" * len(data), 0),
        ("journal.jsonl", lambda data: b"", 0),
    ],
    ids=["cache edited", "cache zeroed", "meter torn", "torn", "garbled", "zeroed", "emptied"],
)
def test_damaged_state_never_adds_to_a_budget(project, host, file, damage, calls_left):
    path = tmp_of(project, project.start("--tool-calls", "4")) / file
    host.read()
    path.write_bytes(damage(path.read_bytes()))
    assert sum(host.read().allowed for _ in range(4)) == calls_left


def test_a_journal_from_a_newer_release_is_refused_by_name(project, host):
    journal = tmp_of(project, project.start()) / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"format":2', '"format":3'))
    assert "journal format 3" in host.read().reason


def test_a_disk_that_takes_no_writes_blocks_and_then_recovers(project, host):
    project.start("--tool-calls", "2")
    host.write("out")
    host.env["TMPDIR"], healthy = str(project.home), host.argv
    host.argv = lambda event: [*NO_WRITES, *healthy(event)]
    assert "free some disk space" in host.read().reason
    way_out = host.bash(CHECKPOINT)
    assert way_out.allowed
    assert "not saved" in way_out.context
    assert host.stop().allowed
    refused = project.run(
        *NO_WRITES,
        sys.executable,
        "-m",
        "context_lifecycle",
        "checkpoint",
        "--summary",
        "x",
        code=1,
    )
    assert "File too large" in refused.stderr
    assert not list(project.root.glob(".context/**/*.part"))
    host.argv = healthy
    assert [host.read().allowed for _ in range(2)] == [True, False]


def test_a_checkpoint_outlives_a_journal_that_cannot_be_opened(project, host):
    lock = tmp_of(project, project.start()) / "lock"
    lock.mkdir()
    host.env["TMPDIR"] = str(project.home)
    assert "is saved" in host.bash(CHECKPOINT).context
    assert [host.read().ends_turn for _ in range(6)][-1]


@pytest.mark.parametrize(("jump", "said"), [(-3600, "clock went back"), (3600, "")])
def test_a_clock_that_jumps_grants_no_time(project, host, jump, said):
    session = project.start("--minutes", "10")
    # The same as moving the clock: what was recorded moves the other way.
    [line], then = project.journal(session), time.time() - jump
    line["totals"] |= {"at": then, "started_at": then - 601 * (jump < 0)}
    (tmp_of(project, session) / "journal.jsonl").write_text(json.dumps(line) + "\n")
    [handoff] = project.root.glob(".context/sessions/*/handoffs/*")
    handoff.write_text("lease: {max_minutes: 10, starts_on_first_use: true}")
    heard = host.read()
    assert "[lease-expired]" in heard.reason
    assert said in heard.to_user
