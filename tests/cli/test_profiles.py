"""`cl init --profile`, the observations switch and the running summary."""

import pytest

from context_lifecycle.config.documents import parse_document
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.models.config import CLConfig
from context_lifecycle.presets import preset_names, preset_text
from context_lifecycle.session.state import Session
from tests.host import Host
from tests.workplace import project as project


def summary_of(project, session):
    path = project.root / f".context/tmp/sessions/{session}/summary.md"
    return path.read_text() if path.exists() else ""


@pytest.mark.parametrize("preset", preset_names())
@pytest.mark.parametrize(
    ("profile", "guards", "extras"),
    [("minimal", False, False), ("standard", True, False), ("production", True, True)],
)
def test_every_preset_takes_every_profile(preset, profile, guards, extras):
    config = parse_document(preset_text(preset, profile).encode(), CLConfig, "config.yaml")
    assert config.guard.dangerous_commands == config.observations.enabled == guards
    assert config.conduct.enabled == config.guard.require_capsule == bool(config.checks) == extras


def test_minimal_keeps_the_lease_and_checkpoints_but_no_guard_and_no_output(repo):
    repo.cl("init", "--profile", "minimal")
    host, session = Host(repo), repo.start("--tool-calls", "2")
    assert host.bash("git reset --hard").allowed
    host.finish("what it printed")
    host.write("a.txt")
    assert not host.read().allowed
    host.end()
    assert "a.txt" in repo.documents("checkpoints")[-1]["observed"]["files_changed"]
    assert "what it printed" not in str(repo.journal(session))
    assert summary_of(repo, session) == ""


def test_production_wants_a_capsule_and_checks_edits_once_trusted(repo):
    assert "cl trust" in repo.cl("init", "--profile", "production").stdout
    repo.cl("trust")
    host = Host(repo)
    assert "Conduct:" in host.begin().context
    assert "capsule" in host.write("a.txt").reason
    assert host.bash("cl checkpoint --summary 'Starting' --next 'Merge'").allowed
    assert not host.bash("git reset --hard").allowed
    assert "a.txt:1:<<<<<<< HEAD" in host.write("a.txt", "<<<<<<< HEAD\n").context
    host.write("a.txt", "merged\n")
    assert host.stop().allowed


def test_the_summary_is_refreshed_every_fifty_lines_and_at_the_end(host, project):
    session = project.start()
    host.write("a\n# ```<b>.txt")
    for _ in range(44):
        Session(SessionPaths(str(project.root), session)).read().record("bookkeeping")
    while len(project.journal(session)) < 50:
        assert summary_of(project, session) == ""
        host.bash("make")
    assert "- `make`" in summary_of(project, session)
    host.bash("pytest")
    host.finish("Exit code 1\n" + "x" * 2_000, failed=True)
    assert "pytest" not in summary_of(project, session)
    host.end()
    summary = summary_of(project, session)
    assert "1 failure, tokens unknown" in summary and "- `pytest: Exit code 1 xxx" in summary
    assert "- ```` a # ```<b>.txt ````\n" in summary
    [failure] = (entry for entry in project.journal(session) if entry["event"] == "failure")
    assert len(failure["output"]) == 800
