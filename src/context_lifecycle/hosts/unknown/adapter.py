"""An unknown client's payloads are read in any usual spelling, and answered as Claude Code's."""

from __future__ import annotations

from context_lifecycle.hosts.claude.adapter import ADAPTER as CLAUDE
from context_lifecycle.hosts.events import Adapter, common_event, text_at
from context_lifecycle.hosts.tools import Edit, Glob, Read, Search, Shell, Write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from context_lifecycle.hosts.events import Answer, Event, Payload, Reply
    from context_lifecycle.hosts.tools import Tools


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


_PATH = "file_path filePath path paths target_file target_directory"
_TEXT = "content contents file_text new_string new_str newString"

TOOLS: Tools = {
    **dict.fromkeys(("Bash", "Shell"), Shell(folder="cwd workdir working_directory")),
    "Read": Read(path=_PATH),
    "Write": Write(path=_PATH, text=_TEXT),
    "Edit": Edit(path=_PATH, text=_TEXT),
    "Glob": Glob(path=_PATH, glob="pattern glob_pattern"),
    "Grep": Search(path=_PATH, glob="glob include"),
}


class UnknownAdapter(Adapter):
    """It may keep Claude Code's names for its tools, but not those of their arguments."""

    tools = TOOLS

    def read_event(self, name: str, payload: Payload, env: Mapping[str, str]) -> Event:
        usual = {_SPELLINGS[key]: payload[key] for key in _SPELLINGS if key in payload} | dict(
            payload
        )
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

    def render(self, name: str, answer: Answer) -> Reply:
        return CLAUDE.render(name, answer)


ADAPTER = UnknownAdapter()
