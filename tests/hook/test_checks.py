"""The config's `checks:`, through the hook process and the real clients."""

import pytest

from context_lifecycle.io.processes import identify
from tests.hosts.drivers import DRIVERS
from tests.workplace import project as project

LINT = "echo {files} >> ../ran; ! grep -H bad {files}"


def configure(project, command=LINT, *, trust=True, glob="*.txt", **more):
    project.configure(checks=[{"glob": glob, "command": command, "debounce_seconds": 0, **more}])
    if trust:
        project.cl("trust")


def runs(project):
    path = project.root.parent / "ran"
    return path.read_text().splitlines() if path.exists() else []


def test_a_failure_goes_to_the_model_and_a_success_is_silent(host, project):
    configure(project)
    assert host.write("docs/a.txt", "good\n").raw == {}
    assert host.write("other.md", "bad\n").raw == {}
    assert "exit code 1:\ndocs/a.txt:bad" in host.write("docs/a.txt", "bad\n").context
    assert runs(project) == ["docs/a.txt"] * 2
    checks = [row for row in project.json("log") if row["event"] == "check"]
    assert [row.get("passed", False) for row in checks] == [True, False]


def test_only_the_very_command_that_was_trusted_runs(host, project):
    configure(project)
    configure(project, f"true; {LINT}", trust=False)
    assert "cl trust" in host.write("a.txt", "bad\n").to_user
    assert host.write("a.txt", "bad\n").raw == {}
    assert runs(project) == []


def test_a_debounced_check_runs_before_the_agent_stops(host, project):
    project.configure(checks=[{"glob": "*.txt", "command": LINT}])
    project.cl("trust")
    host.write("a.txt")
    assert host.write("b.txt", "bad\n").raw == host.write("c.txt").raw == {}
    assert runs(project) == ["a.txt"]
    assert "b.txt:bad" in host.stop().reason
    assert host.stop(again=True).allowed
    assert runs(project) == ["a.txt", "b.txt c.txt"]


def test_a_check_that_hangs_is_ended_with_its_children_and_reported(host, project):
    configure(project, "echo begun; sleep 600 & echo $! > ../child; wait", timeout_seconds=1)
    assert "timed out and was ended after 1 second:\nbegun" in host.write("a.txt").context
    assert not identify(int((project.root.parent / "child").read_text()))
    assert "timed out" in project.cl("log", "--grep", "check").stdout


def test_a_long_failure_is_brief_and_inert(host, project):
    configure(project, "seq 100000; cat {files}; exit 2")
    host.call("Write", {"file_path": str(project.write("a.txt", "\x1b[2J end"))})
    told = host.finish().context
    assert told.endswith("\\x1b[2J end") and len(told) < 1_500


def test_a_key_that_a_check_or_a_call_prints_is_redacted_even_in_colour(host, project):
    secret = "Zq8Lm2Xw7Rt4Vb9Nc1Kd6Hs3Fj5Gp0YuTe2A"
    configure(project, "cat {files}; exit 1")
    for form in ("{}{}", "\x1b[32m{}{}\x1b[0m", "key\x1b[1m{}{}", "\x1b[01;31m{}\x1b[m\x1b[K{}"):
        printed = form.format("ghp_", secret)
        host.call("Write", {"file_path": str(project.write("a.txt", printed))})
        assert host.finish(printed).context.endswith("[redacted]")
    assert secret not in project.cl("log", "--json").stdout


def test_a_file_name_stays_text(host, project):
    forms = (
        "cat {files}",
        'cat "{files}"',
        "sh -c 'cat {files}'",
        'echo "at {files}"; cat {files}',
    )
    project.configure(checks=[{"glob": "*.txt", "command": f"{form}; exit 1"} for form in forms])
    project.cl("trust")
    told = host.write("-$(touch ran) 'b'.txt", "the content").context
    assert told.count("the content") == len(forms)
    assert not (project.root / "ran").exists()


def test_a_checkpoint_records_whether_anything_ran_after_the_last_edit(host, project):
    def recorded():
        host.bash("cl checkpoint --summary saved")
        return project.documents("checkpoints")[-1]["observed"].get("checked_after_last_edit")

    configure(project)
    assert recorded() is None
    host.write("src/app.py")
    host.bash("cat tests/test_app.py; echo pytest")
    assert recorded() is False
    host.bash("python -m pytest -q")
    assert recorded() is True
    host.write("src/app.py")
    assert recorded() is False
    host.write("a.txt")
    assert recorded() is True


@pytest.mark.client
@pytest.mark.parametrize("name", DRIVERS)
def test_a_failing_check_reaches_the_model(name, request, project):
    request.getfixturevalue(f"{name}_bin")
    client = DRIVERS[name](project)
    configure(project, "printf 'lint of %s\\n' {files}; exit 1", debounce_seconds=300)
    steps = [*map(client.write, ("a.txt", "b.txt", "c.json")), "Done.", "Mended."]
    told = client.run(steps).told
    assert "lint of a.txt" in told
    assert "c.json does not parse as JSON" in told
    assert "lint of b.txt" in told  # put off, and then run at the stop
