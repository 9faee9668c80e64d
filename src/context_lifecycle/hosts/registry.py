"""Finding the hosts: each folder beside this file that has a `record.py` is one."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, Protocol

    from context_lifecycle.hosts.events import Answer, Event, Payload, Reply
    from context_lifecycle.hosts.host import Host

    class Adapter(Protocol):
        def read_event(self, name: str, payload: Payload, env: Mapping[str, str]) -> Event: ...
        def render(self, name: str, answer: Answer) -> Reply: ...


_FOLDER = os.path.dirname(__file__)
RUNTIMES = tuple(
    name
    for name in sorted(os.listdir(_FOLDER))
    if "." not in name and os.path.exists(f"{_FOLDER}/{name}/record.py")
)


def part(host: str, name: str) -> Any:
    """The module `hosts/HOST/NAME.py`, or None for a host that has no such part."""
    if host not in RUNTIMES:
        return None
    module = f"{__package__}.{host}.{name}"
    try:
        return __import__(module, fromlist=[name])
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        return None


def adapter_for(runtime: str) -> Adapter:
    adapter: Adapter = part(runtime, "events")
    return adapter


def record(runtime: str) -> Host:
    """A process with no hooks, or a host that this version lacks, gets the plain record."""
    host: Host = part(runtime if runtime in RUNTIMES else "plain", "record").HOST
    return host


def records() -> list[Host]:
    """The clients that `cl` can set up and start."""
    return [host for host in map(record, RUNTIMES) if host.program]


def conversation_id(env: Mapping[str, str]) -> str:
    """How a client names its conversation in the agent's shell. Empty in any other shell.

    Where one client was started from another, the default host is taken to be the outer one.
    """
    hosts = sorted(records(), key=lambda host: host.is_default)
    return next(filter(None, (env.get(host.id_variable) for host in hosts)), "")


def caller(runtime: str, payload: Payload, env: Mapping[str, str]) -> str:
    """The host that fired a hook which was installed for `runtime`.

    One that runs another's hooks also sets NAME_PROJECT_DIR, so no other record has to be loaded.
    """
    for name in RUNTIMES:
        is_near = name != runtime and f"{name.upper()}_PROJECT_DIR" in env
        borrows = is_near and runtime in record(name).runs_hooks_of
        if borrows and part(name, "events").recognises(payload, env):
            return name
    is_foreign = getattr(part(runtime, "events"), "is_foreign", None)
    return "unknown" if is_foreign and is_foreign(payload, env) else runtime
