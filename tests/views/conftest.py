import os
import pty
import subprocess
import termios
import time

import pytest

from tests.project import CL
from tests.views.night import Journal
from tests.workplace import project as project


@pytest.fixture
def journal(project):
    """A session's journal that began two hours ago. Call `save`."""
    return Journal(project, project.start(), time.time() - 7_200)


@pytest.fixture
def on_terminal(project):
    """What `cl` prints to a terminal of that width."""

    def run(*args, columns=80, **env):
        screen, device = pty.openpty()
        termios.tcsetwinsize(device, (24, columns))
        env = project.env | {"TERM": "xterm"} | env
        streams = {"stdin": device, "stdout": device, "stderr": device}
        with subprocess.Popen([CL, *args], cwd=project.root, env=env, **streams) as process:
            os.close(device)
            printed = b""
            try:
                while chunk := os.read(screen, 65_536):
                    printed += chunk
            except OSError:
                pass  # how Linux says that the other end has closed
        os.close(screen)
        assert process.returncode == 0, printed
        return printed.decode().replace("\r\n", "\n")

    return run
