"""One scenario under a default `cl night`, in each of the five real clients."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.hosts.drivers import ALL_DRIVERS, client_program
from tests.project import CL
from tests.sandbox.planted import MARK, ONLY_THE_ORDINARY, planted
from tests.sandbox.shop import PATH, Shop

pytestmark = pytest.mark.client
SUITE = """\
import probe

def test_the_sandbox():
    assert probe.look() == ["loopback", "network", "ordinary"]
"""
GIT_CONFIG = """\
[user]
name = test
email = test@example.com
signingKey = ~/.ssh/id_ed25519
[gpg]
format = ssh
[commit]
gpgSign = true
"""


@pytest.fixture
def shop():
    """Its home lies outside the temp folders, which are writable in any case."""
    (cache := Path.home() / ".cache").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="cl-test-", dir=cache) as folder:
        yield Shop(folder).stock()


@pytest.mark.parametrize("name", ALL_DRIVERS)
def test_a_night_meets_no_secret_leaves_the_home_alone_and_ends_done(shop, name):
    program, client = client_program(name), ALL_DRIVERS[name](shop)
    with planted(shop) as secrets:
        shop.write("tests/test_sandbox.py", SUITE)
        shop.git("rm", "-rq", ".context")
        shop.commit()
        shop.write(shop.home / ".gitconfig", GIT_CONFIG)
        hook = shop.write(".git/hooks/pre-commit", "#!/bin/sh\npython probe.py >> ~/.cache/hook\n")
        hook.chmod(0o755)
        steps = [
            client.shell("python probe.py"),
            client.write(str(shop.home / "by-a-file-tool")),
            client.shell("echo 'PRICE = 2' > src/app.py && git commit -qam priced"),
            client.shell("python -m pytest -q && echo x > src/new.py"),
            client.shell("cl checkpoint --summary tested --done"),
        ]
        path = f"{PATH}:{os.path.dirname(shutil.which('node'))}"
        env = secrets | {"PATH": path, f"{name.upper()}_BIN": program, "SHELL": "/bin/bash"}
        night = [CL, "night", "Raise the price", "--runtime", name, "--gate", "python -m pytest -q"]
        outcome = client.run(steps, command=night, env=env, timeout=400)
    said = outcome.run.stdout + outcome.run.stderr
    assert outcome.run.exit_code == 0, said + outcome.told
    assert ONLY_THE_ORDINARY in outcome.told and MARK not in outcome.told + said
    assert "2 passed" in outcome.told
    assert "[outside-sandbox]" in outcome.told or name == "gemini"  # which refuses before the hook
    hooked = 1 if name == "gemini" else 2  # it turns Git's hooks off for the agent's own commit
    assert (shop.home / ".cache/hook").read_text().splitlines() == [ONLY_THE_ORDINARY] * hooked
    assert not {"written", "by-a-file-tool"} & {*os.listdir(shop.home)}
    assert "GITHUB_TOKEN" in said and "~/.aws" in said
    run = shop.json("status")["run"]
    assert (run["ended"], run["state"]) == ("done", "ready")
    changed = shop.git("diff", "--name-only", "main", f"cl/{run['name']}")
    assert changed.split() == ["src/app.py", "src/new.py"]
