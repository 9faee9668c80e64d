"""Its payloads are read in any usual spelling, and answered as Claude Code's would be."""

from __future__ import annotations

from context_lifecycle.hosts.claude.events import render
from context_lifecycle.hosts.events import common_event, text_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from context_lifecycle.hosts.events import Event, Payload

__all__ = ["read_event", "render"]

_SPELLINGS = {
    "sessionId": "session_id",
    "conversation_id": "session_id",
    "toolName": "tool_name",
    "toolArgs": "tool_input",
}
_UNTESTED = (
    "This client is untested with `cl`: it runs the hooks that were installed for Claude Code. "
    "Commands and paths are judged, but it may miss calls or ignore a refusal, and its tokens "
    "cannot be counted."
)


def read_event(name: str, payload: Payload, env: Mapping[str, str]) -> Event:
    usual = {_SPELLINGS[key]: payload[key] for key in _SPELLINGS if key in payload} | dict(payload)
    if text_at(usual, "tool_input").startswith("*** Begin Patch"):
        usual |= {"tool_name": "apply_patch", "tool_input": {"input": usual["tool_input"]}}
    roots = payload.get("workspace_roots")
    root = str(roots[0]) if isinstance(roots, list) and roots else ""
    return common_event(name, usual).replace(
        project=env.get("CLAUDE_PROJECT_DIR") or root,
        transcript="",
        agent_transcript="",
        failed=name == "post_tool_use_failure",
        caution=_UNTESTED,
    )
