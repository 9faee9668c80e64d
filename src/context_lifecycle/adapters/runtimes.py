"""The table of hosts. Each is a module of this package with the functions of `Adapter`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Protocol

    from context_lifecycle.adapters.events import Answer, Event, Payload, Reply
    from context_lifecycle.adapters.metering import Reading

    class Adapter(Protocol):
        def read_event(self, name: str, payload: Payload, env: Mapping[str, str]) -> Event: ...
        def render(self, name: str, answer: Answer) -> Reply: ...
        def subagent_transcripts(self, event: Event) -> Iterator[str]: ...
        def read_usage(self, line: bytes) -> Reading | None: ...


# Each client: the hook settings that ship in `adapters/`, and where `cl init` puts them.
CLIENTS = {
    "claude": ("claude/.claude/settings.json", ".claude/settings.local.json"),
    "codex": ("codex/.codex/hooks.json", ".codex/hooks.json"),
}
RUNTIMES = (*CLIENTS, "plain")


def adapter_for(runtime: str) -> Adapter:
    adapter: Adapter = __import__(f"context_lifecycle.adapters.{runtime}", fromlist=["render"])
    return adapter
