"""A daily `cl distill`, as a systemd user unit or a launchd agent. Neither holds a key."""

from __future__ import annotations

import hashlib
import os
import plistlib
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.registry import client_hosts
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes
from context_lifecycle.memory.distill.lanes import without_keys
from context_lifecycle.record import Record
from context_lifecycle.secrets import redact
from context_lifecycle.text import one_line

# They choose the store, the day, the way to the network, whom to trust there, and the provider.
_WANTED = """
    PATH AGENT_MEMORY_DIR XDG_*_HOME TZ HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE
    SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA
    ANTHROPIC_* OPENAI_*
"""
_SECRET_NAME = re.compile(r"(^|_)(KEY|TOKEN|SECRET|PASSWORD|PASSPHRASE|HEADERS)(_|$)")
_LOGIN_IN_ADDRESS = re.compile(r"[^/@\s]+@")

HOUR = 4

Command = Sequence[str]


def carried_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Returns the shell's variables that the timer gets. A scheduler starts with none."""
    return {name: env[name] for name in _wanted(env) if not _is_secret(name, env[name])}


def withheld(env: Mapping[str, str]) -> list[str]:
    """Lists the secret variables that a run by hand has, and the timer's file must not."""
    return [name for name in _wanted(env) if _is_secret(name, env[name])]


def _wanted(env: Mapping[str, str]) -> list[str]:
    patterns = " ".join([_WANTED, *(host.distill_variables for host in client_hosts())]).split()
    named = (name for name in sorted(env) if env[name] and name.isidentifier())
    return [name for name in named if any(fnmatchcase(name.upper(), p) for p in patterns)]


def _is_secret(name: str, value: str) -> bool:
    """A base URL is never withheld: without it, the log would go to another server."""
    if name.upper().endswith("_BASE_URL"):
        return False
    has_login = name.upper().endswith("_PROXY") and _LOGIN_IN_ADDRESS.search(value)
    is_named_so = _SECRET_NAME.search(name.upper()) and not os.path.isfile(value)
    return bool(has_login or is_named_so) or without_keys(redact(value)) != value


class Timer(Record):
    scheduler: str
    files: Mapping[str, str]  # each path, with its content
    start: Sequence[Command]
    stop: Sequence[Command]
    probe: Command
    share_key: str  # how the person lends it a key, until they log out

    @property
    def is_written(self) -> bool:
        return all(map(os.path.exists, self.files))

    def changes(self, turn_on: bool) -> list[Change]:
        if any(without_keys(redact(text)) != text for text in self.files.values()) and turn_on:
            problem = "The timer would store a secret that is in an option or a base URL."
            raise Refused(problem, "take it out; a key belongs in its own variable.")
        changes = (
            Change(path, _text_of(path), text if turn_on else None)
            for path, text in self.files.items()
        )
        return [change for change in changes if change.is_needed]


def _text_of(path: str) -> str | None:
    data = read_bytes(path)
    return None if data is None else data.decode(errors="replace")


def timer_for(
    anchor: str, options: Sequence[str], env: Mapping[str, str], platform: str = sys.platform
) -> Timer:
    """Returns this project's own timer. `options` are passed to `cl distill`."""
    folder = re.sub(r"[^A-Za-z0-9]+", "-", os.path.basename(anchor))[:40]
    name = f"cl-distill-{folder}-{hashlib.sha256(os.fsencode(anchor)).hexdigest()[:8]}"
    argv = [sys.executable, "-I", "-m", "context_lifecycle", "distill", *options]
    carried = carried_variables(env) | {"CL_ANCHOR": anchor}
    home = env.get("HOME") or os.path.expanduser("~")
    if platform == "darwin":
        return _launchd(f"{home}/Library/LaunchAgents/{name}.plist", name, argv, carried)
    config = env.get("XDG_CONFIG_HOME") or f"{home}/.config"
    return _systemd(f"{config}/systemd/user/{name}", name, argv, carried)


def _unit_word(text: str) -> str:
    """Quotes a word as systemd.syntax(7) has it, with `%` kept from being a specifier."""
    escaped = re.sub(r'[\\"\0-\x1f]', lambda found: f"\\x{ord(found[0]):02x}", text)
    return f'"{escaped.replace("%", "%%")}"'


def _systemd(stem: str, name: str, argv: Command, env: Mapping[str, str]) -> Timer:
    head = "[Unit]\nDescription=Distil finished days into lessons (cl)\n\n"
    settings = "".join(f"Environment={_unit_word(f'{key}={env[key]}')}\n" for key in env)
    command = " ".join(map(_unit_word, [argv[0], *(word.replace("$", "$$") for word in argv[1:])]))
    schedule = f"OnCalendar=*-*-* {HOUR:02}:00\nPersistent=true\n"  # Persistent: after a missed one
    control, unit = ["systemctl", "--user"], f"{name}.timer"
    return Timer(
        scheduler="systemd",
        files={
            f"{stem}.service": f"{head}[Service]\nType=oneshot\n{settings}ExecStart={command}\n",
            f"{stem}.timer": f"{head}[Timer]\n{schedule}\n[Install]\nWantedBy=timers.target\n",
        },
        start=[[*control, "daemon-reload"], [*control, "enable", "--now", unit]],
        stop=[[*control, "disable", "--now", unit]],
        probe=[*control, "is-active", unit],
        share_key="systemctl --user import-environment {0}",
    )


def _launchd(path: str, name: str, argv: Command, env: Mapping[str, str]) -> Timer:
    job = {
        "Label": name,
        "ProgramArguments": list(argv),
        "EnvironmentVariables": dict(env),
        "StartCalendarInterval": {"Hour": HOUR, "Minute": 0},
        "RunAtLoad": True,  # after a run that was missed while the machine was off
    }
    domain = f"gui/{os.getuid()}"
    return Timer(
        scheduler="launchd",
        files={path: plistlib.dumps(job).decode()},
        start=[["launchctl", "bootstrap", domain, path]],
        stop=[["launchctl", "bootout", f"{domain}/{name}"]],
        probe=["launchctl", "print", f"{domain}/{name}"],
        share_key='launchctl setenv {0} "${0}"',
    )


def control(commands: Sequence[Command]) -> str:
    """Tells the scheduler. The result says what failed, and is empty when nothing did."""
    for command in commands:
        try:
            subprocess.run(command, capture_output=True, check=True, text=True, timeout=30)
        except (OSError, subprocess.SubprocessError) as error:
            reason = getattr(error, "strerror", "") or getattr(error, "stderr", "") or error
            return f"`{shlex.join(command)}` failed: {one_line(str(reason))}"
    return ""


def switch(timer: Timer, turn_on: bool) -> str:
    """Writes and starts it, or stops and removes it. The result is as for `control`."""
    changes = timer.changes(turn_on)
    if any(map(os.path.exists, timer.files)):
        control(timer.stop)  # it may never have started
    for change in changes:
        change.apply()
    return control(timer.start) if turn_on else ""
