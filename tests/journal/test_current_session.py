"""Which session a command means, and what a call's exit code means."""

import json

import pytest

from tests.host import Host


def test_status_in_a_daemon_means_the_threads_session_and_not_a_stale_one(project):
    stale = project.json("session", "start")
    host = Host(project, "codex")
    variables = {"CL_ANCHOR": stale["anchor"], "CL_SESSION_ID": stale["session_id"]}
    # The hook knows the daemon by the name and the arguments of its own parent.
    (daemon := project.home / "codex").symlink_to("/bin/sh")
    hook, host.env = host.argv, variables
    host.argv = lambda event: [daemon, "-c", '"$@"; true', "--managed-daemon", *hook(event)]
    host.begin()
    in_thread = {"env": variables | {"CODEX_SESSION_ID": host.host_id}}
    commands = (["status"], ["session", "show"])
    [meant] = {
        json.loads(project.cl(*c, "--json", **in_thread).stdout)["session_id"] for c in commands
    }
    assert meant != stale["session_id"]


@pytest.mark.parametrize(
    ("command", "output", "outcome"),
    [
        ("ls | grep nothing", "Exit code 1", "result"),
        ("grep x missing", "Exit code 2", "failure"),
        ("grep x a; ./build", "Exit code 1", "failure"),
        ("./build 'a | grep b'", "Exit code 1", "failure"),
    ],
)
def test_a_search_that_finds_nothing_has_not_failed(project, host, command, output, outcome):
    session = project.start()
    host.bash(command)
    host.finish(output, failed=True)
    assert project.journal(session)[-1]["event"] == outcome
