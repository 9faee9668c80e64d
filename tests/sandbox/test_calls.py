"""The hook's part, through the real hook process."""

import os

import pytest

from context_lifecycle.hosts.command_line import recognise
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.run.sandbox import fenced
from tests.hosts.drivers import stand_in
from tests.sandbox.shop import SCOPE

CHECK = {"glob": "*.py", "command": "echo x >> lib/util.py; echo checked > src/log"}


@pytest.fixture
def host(shop):
    host = shop.host()
    shop.configure(checks=[CHECK])
    shop.cl("trust")
    shop.write("private/note")
    shop.write("data/.gitignore", "*\n")
    shop.write("data/a.csv")
    shop.lease(*SCOPE, "--forbid", "private/")
    return host


@pytest.fixture
def inside(shop, host):
    """The stand-in client has the variables that `cl run` gives a real one."""
    session = shop.session()
    with (
        shop.inside(),
        fenced(recognise(["true"], {}), session, Invocation(["true"], shop.env), print) as started,
    ):
        host.env.update(started.env.items() - shop.env.items())
        yield host


def test_a_client_outside_cl_run_is_refused_and_can_still_checkpoint(host):
    assert "cl run --resume --sandbox" in host.bash("ls").reason
    assert "[sandbox-missing]" in host.write("src/app.py").reason
    assert host.bash("cl checkpoint --summary stopped").allowed


def test_a_second_client_is_refused_while_the_first_is_inside(inside):
    assert inside.bash("ls").allowed
    inside.env.clear()
    assert "[sandbox-missing]" in inside.bash("ls").reason


def test_a_command_is_refused_when_it_would_miss_the_shim(shop, host):
    """Gemini CLI would start a bare shell, and say nothing."""
    session, program = shop.session(), stand_in(shop, "gemini")
    with (
        shop.inside(),
        fenced(recognise([program], {}), session, Invocation([program], shop.env), print) as call,
    ):
        for before, is_allowed in (("", True), (f"{shop.home}:", True), ("/bin:", False)):
            host.env = call.env | {"PATH": before + call.env["PATH"]}
            assert host.bash("ls").allowed == is_allowed
        host.env = call.env
        os.remove(f"{call.env['PATH'].partition(':')[0]}/bash")
        assert "[sandbox-missing]" in host.bash("ls").reason


def test_a_check_runs_inside(shop, inside):
    inside.write("src/app.py", "PRICE = 2\n")
    assert (shop.root / "src/log").read_text() == "checked\n"
    assert (shop.root / "lib/util.py").read_text() == "SHARED = 1\n"


def test_the_model_is_told_what_stopped_a_command(shop, inside):
    told = {}
    shop.env["MY_TOKEN"] = "invented"
    commands = (
        "touch lib/new",
        "rm README.md",
        "git config a.b c",
        "cat private/note",
        "cat missing",
        "set -u; echo ${MY_TOKEN:?is required}",
    )
    for command in commands:
        output = shop.fenced(command, code=None).stderr
        inside.bash("make")
        told[command] = inside.finish(output, failed=True).context
    assert "cl checkpoint --blocker" in told["touch lib/new"]
    assert "[sandbox]" in told["rm README.md"] and "[sandbox]" in told["cat private/note"]
    assert "Git's config" in told["git config a.b c"]
    assert "withholds MY_TOKEN" in told[commands[-1]]
    assert "[sandbox]" not in told["cat missing"]


def test_git_is_refused_exactly_where_it_would_stop_half_way(shop, inside):
    shop.git("add", ".context")
    shop.git("commit", "-qm", "set up")
    for branch, name in (("near", "src/app.py"), ("far", "lib/util.py")):
        shop.git("switch", "-qc", branch, "main")
        shop.write(name, "changed\n")
        shop.git("commit", "-qm", branch, name)
    shop.git("switch", "-q", "main")
    shop.write("README.md", "the user's edit\n")
    shop.write("tests/test_app.py", "the agent's edit\n")
    for command in ("git switch far", "git merge far", "git stash"):
        assert "[git-crosses-fence]" in inside.bash(command).reason, command
    for command in ("git merge near", "git stash push -- tests/", "git switch -c new"):
        assert "git-crosses-fence" not in inside.bash(command).reason, command
        assert "error" not in shop.fenced(command).stderr


def test_the_hook_lets_through_the_builds_that_the_fence_does(inside):
    for command in ("python -m venv .venv", "mkdir -p build && echo x > build/out"):
        assert inside.bash(command).allowed, command
    assert not inside.bash("echo x > lib/out").allowed
    assert "[outside-allowed-paths]" in inside.bash("rm data/a.csv").reason


def test_a_file_tool_is_held_to_the_plan(shop, inside):
    for name in (".docker/contexts/a.txt", "notes/a.md"):
        shop.write(shop.home / name)
    shop.fenced("true")  # the plan is made current
    refused = [
        inside.read(shop.home / ".docker/contexts/a.txt"),
        inside.call("Grep", {"pattern": "x", "path": str(shop.home)}),
    ]
    assert all("[outside-sandbox]" in answer.reason for answer in refused)
    assert inside.read(shop.home / "notes/a.md").allowed
    assert inside.write(str(shop.home / ".claude/plans/a.md")).allowed
