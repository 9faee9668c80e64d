"""The interactive clients, in tmux: a lease binds in its own terminal, and the person sees it."""

import os
import shutil

import pytest

from tests.hosts.drivers import DRIVERS
from tests.project import CL
from tests.rig.terminal import Terminal

pytestmark = pytest.mark.client


@pytest.fixture
def terminal(repo, claude_bin, codex_bin):
    if not shutil.which("tmux"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("tmux is not installed")
    with Terminal(repo.root, {"cl": CL}) as opened:
        repo.env |= {"HOME": str(opened.home()), "CODEX_BIN": codex_bin}
        repo.cl("init", "--runtime", "claude", "--runtime", "codex", "--trust")
        repo.commit("set up cl")
        yield opened


class Person:
    """Someone at one window, with one of the clients."""

    def __init__(self, terminal, repo, name, lease=None, *, under=""):
        self.window, self.client = terminal.window(size=(250, 50)), DRIVERS[name](repo)
        if lease is not None:
            self.window.run(f"eval $(cl session start {lease})")
        self.window.start(f"{under} {name}".strip())

    def ask(self, prompt, *commands):
        """The agent runs the commands and answers. Returns the screen."""
        steps = [*map(self.client.shell, commands), f"Finished with {prompt}."]
        getattr(self.window, f"queue_{self.client.name}")(*steps)
        self.window.type(prompt)
        self.window.wait(f"Finished with {prompt}", timeout=120)
        return " ".join(self.window.screen(history=200).split())

    def clear(self):
        self.window.type("/clear")
        self.window.wait(r"(?s)\A(?!.*Finished with)")


def made(repo):
    return sorted(path.name for path in repo.root.glob("out*"))


def sessions(repo):
    return {row["task"]: row for row in repo.json("session", "list", "--all")}


def test_beside_codexs_daemon_a_lease_binds_in_its_own_terminal_only(terminal, repo):
    # The daemon starts with the variables of a read-only session, exported by hand.
    stale = repo.json("session", "start", "--read-only", "--task", "stale")
    variables = {"CL_ANCHOR": stale["anchor"], "CL_SESSION_ID": stale["session_id"]}
    terminal.window(env=variables).start("codex", timeout=180)
    checks = repo.json("doctor", env=variables, code=1)["checks"]
    assert [check["check"] for check in checks if check["status"] == "fault"] == ["daemon"]

    free = Person(terminal, repo, "codex")
    screen = free.ask("first", "touch out-free", "cl checkpoint --summary mine")
    assert "shared daemon" in screen
    assert "`cl run -- codex`" in screen
    free.window.type("!cl lease renew --tool-calls 77 && echo RENEWED-$?")
    free.window.wait("RENEWED-0")
    free.clear()
    free.ask("second", "touch out-cleared")

    leased = Person(terminal, repo, "codex", "--read-only --task leased")
    assert "read-only" in leased.ask("third", "touch out-leased")
    leased.clear()
    leased.ask("fourth", "touch out-leased")

    assert made(repo) == ["out-cleared", "out-free"]
    found = sessions(repo)
    assert found["stale"]["usage"]["tool_calls"] == 0
    assert found["first"]["summary"] == "mine"
    assert found["first"]["limits"]["tool_calls"] == 78
    assert found["second"]["usage"]["tool_calls"] == 1


@pytest.mark.parametrize("name", DRIVERS)
def test_the_notice_and_the_end_are_on_screen_and_a_renewal_carries_on(terminal, repo, name):
    person = Person(terminal, repo, name, "--tool-calls 5")
    screen = person.ask("five", *(f"touch out{n}" for n in range(5)))
    assert "For more, type `!cl lease renew`" in screen
    assert "To go on, type `!cl lease renew`" in person.ask("more", "touch out-late")
    person.window.type("!cl lease renew > /dev/null && echo RENEWED-$?")
    person.window.wait("RENEWED-0" if name == "codex" else r"RENEWED-0\s+● ")  # its model answers
    person.ask("again", "touch out-renewed")
    assert made(repo) == ["out-renewed", *(f"out{n}" for n in range(5))]


@pytest.mark.parametrize("name", DRIVERS)
def test_two_windows_keep_their_tasks_through_clear(terminal, repo, name):
    people = {
        task: Person(terminal, repo, name, f"--task {task}") for task in ("apricots", "quinces")
    }
    for task, person in people.items():
        person.ask(f"begin {len(task)}", "true")
    for task, person in people.items():
        person.clear()
        person.ask(f"go on {len(task)}", "true", "true")
        [other] = set(people) - {task}
        heard = str(getattr(person.window, name)().requests[-1])
        assert task in heard
        assert other not in heard
    assert [row["usage"]["tool_calls"] for row in sessions(repo).values()] == [3, 3]


def test_a_run_has_a_status_line_and_the_resume_command_that_claude_prints_is_guarded(
    terminal, repo
):
    repo.cl("uninstall")
    person = Person(
        terminal, repo, "claude", under="cl run --tool-calls 40 --forbid out-forbidden --"
    )
    person.ask("first", "touch out-forbidden")
    person.window.wait("/40")
    [printed] = [line for line in person.window.quit().splitlines() if "claude --settings" in line]
    person.window.start(printed.strip())
    person.ask("second", "touch out-forbidden", "touch out-allowed")
    assert made(repo) == ["out-allowed"]
