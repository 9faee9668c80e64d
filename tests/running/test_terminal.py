"""`cl run` and `cl night` with a person watching, in the real clients."""

import pytest

from tests.project import CL
from tests.rig import claude, codex
from tests.rig.terminal import Terminal

pytestmark = pytest.mark.client


@pytest.fixture
def window(repo, claude_bin, codex_bin):
    with Terminal(repo.root, {"cl": CL}) as terminal:
        yield terminal.window(env=claude.NO_RETRIES)


def test_an_interactive_client_outlasts_its_lease_and_its_command_does_not(client, repo, window):
    queue = getattr(window, f"queue_{client.name}")
    window.start(f"cl run --minutes 30 --grace 0 -- {client.name}")
    hang = "touch began; sleep 300; touch late"
    is_codex = client.name == "codex"
    queue(codex.shell(hang, yield_time_ms=300_000) if is_codex else client.shell(hang), "Cut short")
    window.type("go")
    repo.run("sh", "-c", "until test -e began; do sleep 0.1; done")
    repo.quick("lease", "revoke")
    window.wait("Cut short")
    assert not (repo.root / "late").exists()

    repo.quick("lease", "renew")
    queue(client.shell("touch renewed"), "Went on")
    window.type("again")
    window.wait("Went on")
    assert (repo.root / "renewed").exists()
    assert "cl run --resume" in window.quit().splitlines()[-2]


def test_a_night_shows_the_cycle_the_last_call_and_a_wait(repo, window):
    overload = claude.Failure(529, "overloaded_error")
    held = claude.Call("Bash", {"command": f"until test -e {repo.home}/seen; do sleep 0.1; done"})
    window.queue_claude(held, *[overload] * 9)
    window.type("cl night 'Say hello' --no-sandbox --runtime claude")
    window.wait(r"Cycle 1 of 12 .* of \$25.*\nLeft in this cycle: .*\nLast call.*until test", 120)
    (repo.home / "seen").touch()
    window.wait(r"Cycle 1 of 12 .*\nWaiting \d+s more, until .*: API Error: 529", 120)
    window.keys("C-c")
    screen = window.wait_for_shell()
    assert "Not done: interrupted" in screen and "s more, until" not in screen
