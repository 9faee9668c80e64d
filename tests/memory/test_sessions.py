"""Memory under a lease, through the real hook process."""

from pathlib import Path

from tests.host import Host
from tests.memory.notes import put


def test_an_active_lease_may_write_notes_whatever_its_scope(project):
    store = Path(project.json("memory", "init")["store"])
    note = {"file_path": str(store / "kiln.md"), "content": "Fires at dawn.\n"}
    add = "cl memory add kiln --type user --description 'Fires at dawn'"
    for scope in (["--read-only"], ["--allow", "src/", "--forbid", "~/"]):
        project.start("--tool-calls", "2", *scope)
        host = Host(project)
        assert not host.call("Write", note | {"file_path": f"{store}-other/kiln.md"}).allowed
        assert host.call("Write", note).allowed and host.bash(add).allowed
        assert not host.call("Write", note).allowed  # the lease is spent


def test_so_it_may_in_a_teams_store_inside_the_repo(project):
    project.write(".context/config.yaml", "memory: {store: docs/notes}\n")
    project.commit()
    project.start("--read-only")
    host = Host(project)
    assert not host.write("docs/guide.md").allowed
    assert not host.bash("cl memory add x --type user --description x --store docs").allowed
    assert host.write("docs/notes/kiln.md").allowed and host.bash("./build").allowed
    assert host.finish().context == ""  # nor is it reported as a change out of scope


def test_the_brief_names_the_few_notes_that_bear_on_the_task(project):
    store = Path(project.json("memory", "init")["store"])
    put(store, "webhooks", description="Stripe retries for days")
    for number in range(8):
        put(store, f"integration-tests-{number}", description="They need a database. " * 30)
    project.start("--task", "Fix the flaky integration tests")
    brief = Host(project).begin().context
    assert brief.count(f"{store}/integration-tests-") == 3 and "webhooks" not in brief
    project.write(".context/config.yaml", "loop: {brief_bytes: 1000}\n")
    brief = Host(project).begin().context
    assert len(brief.encode()) <= 1000 and "Fix the flaky" in brief


def test_history_answers_from_what_a_real_session_left(project):
    host = Host(project)
    host.write("src/kiln.py")
    host.end()
    answer = project.json("memory", "recall", "what did I change last time?", "--history")
    assert {each["type"] for each in answer["results"]} == {"checkpoint", "observations"}
    assert all("src/kiln.py" in each["snippet"] for each in answer["results"])
