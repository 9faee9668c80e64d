"""Copilot CLI's tools."""

from __future__ import annotations

from context_lifecycle.hosts.tools import (
    HARMLESS,
    Edit,
    Fetch,
    Glob,
    Patch,
    Read,
    Search,
    Shell,
    Spawn,
    Write,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.tools import Tools

TOOLS: Tools = {
    "bash": Shell(),
    "create": Write(path="path", text="file_text"),
    "edit": Edit(path="path", text="new_str"),
    "apply_patch": Patch(text="input"),
    "view": Read(path="path"),
    "glob": Glob(path="paths path", glob="pattern"),
    "grep": Search(path="paths path", glob="glob"),
    "web_fetch": Fetch(),
    "task": Spawn(prompt="prompt"),
    **dict.fromkeys(("read_bash", "stop_bash", "list_bash"), HARMLESS),
    **dict.fromkeys(("read_agent", "write_agent", "list_agents"), HARMLESS),
    **dict.fromkeys(("skill", "ask_user", "fetch_copilot_cli_documentation"), HARMLESS),
    **dict.fromkeys(("sql", "session_store_sql"), HARMLESS),  # the client's own databases
}
