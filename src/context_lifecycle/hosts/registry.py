"""The table of hosts. Each is a module of this package with the functions of `Adapter`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, Protocol

    from context_lifecycle.hosts.events import Answer, Event, Payload, Reply

    class Adapter(Protocol):
        def read_event(self, name: str, payload: Payload, env: Mapping[str, str]) -> Event: ...
        def render(self, name: str, answer: Answer) -> Reply: ...


# Each client: the hook settings that ship in `adapters/`, and where `cl init` puts them.
CLIENTS = {
    "claude": ("claude/.claude/settings.json", ".claude/settings.local.json"),
    "codex": ("codex/.codex/hooks.json", ".codex/hooks.json"),
}
RUNTIMES = (*CLIENTS, "plain")


def part(host: str, name: str) -> Any:
    """The module `hosts/HOST/NAME.py`, or None for a host that has no such part."""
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
