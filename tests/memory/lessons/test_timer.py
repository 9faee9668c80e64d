import codecs
import plistlib
import re
from pathlib import Path

import pytest

from context_lifecycle.memory.distill.timer import timer_for
from tests.memory.lessons.model import KEY


@pytest.fixture
def calls(desk):
    """What the scheduler was told. PATH holds nothing else, so the real one is out of reach."""
    folder = desk.project.home / "bin"
    folder.mkdir()
    for name in ("systemctl", "launchctl"):
        (folder / name).write_text(f'#!/bin/sh\necho "$@" >> {folder}/calls\n')
        (folder / name).chmod(0o755)
    desk.setenv(PATH=folder)
    return folder / "calls"


def test_on_status_off(desk, calls):
    desk.setenv(ANTHROPIC_API_KEY=KEY)
    assert "distill" in desk.cl("distill", "timer", "on", "--dry-run")
    assert desk.json("distill", "timer", "status")["enabled"] is False and not calls.exists()
    on = desk.json("distill", "timer", "on", "--model", "small")
    text = "".join(Path(file).read_text() for file in on["files"])
    assert (
        on["running"] and "--model=small" in text and re.search("Persistent=true|RunAtLoad", text)
    )
    assert "--lane=anthropic" in text
    assert KEY not in text + desk.out + desk.err and "not stored" in desk.err
    assert re.search("enable --now|bootstrap", calls.read_text())
    assert "The timer is on" in desk.cl("distill", "timer")
    assert desk.json("distill", "timer", "off")["enabled"] is False
    assert re.search("disable --now|bootout", calls.read_text())
    assert not any(Path(file).exists() for file in on["files"])


def test_a_scheduler_that_is_not_there_is_reported(desk, calls):
    desk.setenv(PATH=calls.parent / "empty")
    assert "is not running it" in desk.cl("distill", "timer", "on")


def test_a_secret_in_an_address_is_not_stored(desk, calls):
    desk.setenv(OPENAI_BASE_URL="http://me:hunter2@127.0.0.1:1/v1")
    assert "hunter2" not in desk.cl("distill", "timer", "on", code=1)
    assert desk.json("distill", "timer")["files"] == []


def test_it_reaches_the_model_as_a_run_by_hand_does_but_holds_no_secret(desk, calls):
    plain = {"no_proxy": "intra", "SSL_CERT_FILE": "/ca.pem", "CLAUDE_CODE_USE_BEDROCK": "1"}
    plain |= {"AWS_PROFILE": "work", "OPENAI_ORG_ID": "shop", "HTTP_PROXY": "http://proxy:3128"}
    secret = {"HTTPS_PROXY": "me:hunter2@proxy:3128", "AWS_SECRET_ACCESS_KEY": "hunter2"}
    secret |= {"ANTHROPIC_AUTH_TOKEN": "hunter2", "AWS_BEARER_TOKEN_BEDROCK": "hunter2"}
    desk.setenv(**plain, **secret, UNRELATED="x")
    text = "".join(Path(f).read_text() for f in desk.json("distill", "timer", "on")["files"])
    assert all(name in text and value in text for name, value in plain.items())
    assert "hunter2" not in text + desk.err and "UNRELATED" not in text
    assert all(name in desk.err for name in secret)


def test_an_odd_path_stays_one_word():
    anchor = '/srv/a "b" 100% $HOME\\\nExecStartPost=x'
    service, _ = timer_for(anchor, ["--model=$M"], {"HOME": "/h"}, "linux").files.values()
    [quoted] = re.findall('^Environment="([^"]*)"$', service, re.MULTILINE)
    assert codecs.decode(quoted, "unicode_escape") == f"CL_ANCHOR={anchor}".replace("%", "%%")
    assert service.count("\nExecStart") == 1 and '"--model=$$M"' in service


def test_the_launchd_agents_command_seals_from_anywhere(desk):
    desk.worked()
    desk.at(day=2)
    timer = timer_for(str(desk.project.root), ["--seal-only"], desk.project.env, "darwin")
    [(path, text)] = timer.files.items()
    job = plistlib.loads(text.encode())
    assert path == f"{desk.project.home}/Library/LaunchAgents/{job['Label']}.plist"
    ran = desk.project.run(*job["ProgramArguments"], env=job["EnvironmentVariables"], cwd="/")
    assert "Sealed 2031-03-01" in ran.stdout
