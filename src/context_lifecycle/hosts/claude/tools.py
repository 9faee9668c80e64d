"""Claude Code's tools."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import Action, Effect
from context_lifecycle.hosts.events import text_at
from context_lifecycle.hosts.tools import (
    HARMLESS,
    Edit,
    Fetch,
    Glob,
    List,
    Read,
    Search,
    Shell,
    Spawn,
    Write,
)
from context_lifecycle.io.files import read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.facts import Places
    from context_lifecycle.hosts.events import ToolCall
    from context_lifecycle.hosts.tools import Tools

_PATH = "file_path notebook_path path"
_TEXT = "content new_string new_source"
_HARMLESS = (
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "TodoRead", "TodoWrite", "ToolSearch"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop", "BashOutput"),
    *("KillShell", "KillBash", "WebSearch", "CronCreate", "CronDelete", "CronList", "Sleep"),
    *("ScheduleWakeup", "SendMessage", "ListAgents", "TeamCreate", "TeamDelete", "SlashCommand"),
    *("EnterWorktree", "ExitWorktree", "ListMcpResourcesTool", "ReadMcpResourceTool"),
    *("WaitForMcpServers", "PushNotification", "StructuredOutput", "SendUserMessage"),
)


def _monitor(call: ToolCall, cwd: str, places: Places) -> Action:
    socket = call.input.get("ws")
    if not socket:
        return Shell(aliases=())(call, cwd, places)
    url = text_at(socket, "url") if isinstance(socket, dict) else str(socket)
    return Action(tool=call.tool, kind="fetch", effects=(Effect(kind="fetch", target=url),))


def _workflow(call: ToolCall, cwd: str, places: Places) -> Action:
    return Action(tool=call.tool, kind="launcher")


def _skill(call: ToolCall, cwd: str, places: Places) -> Action:
    """A fork that is not found here, such as a plugin's, is still counted when it starts."""
    name = os.path.basename(text_at(call.input, "skill")).replace("\0", "")[:200]
    for root in (places.checkout, places.home):
        for file in (f"skills/{name}/SKILL.md", f"commands/{name}.md"):
            header = (read_bytes(f"{root}/.claude/{file}", 8192) or b"").partition(b"\n---")[0]
            if b"\ncontext:fork" in header.translate(None, b" \"'"):
                return Action(tool=call.tool, kind="launcher")
    return Action(tool=call.tool)


TOOLS: Tools = {
    "Bash": Shell(),
    "PowerShell": Shell(aliases=()),
    "Monitor": _monitor,
    **dict.fromkeys(("Read", "NotebookRead"), Read(path=_PATH)),
    "LS": List(path="path"),
    "Write": Write(path=_PATH, text=_TEXT),
    **dict.fromkeys(
        ("Edit", "MultiEdit", "NotebookEdit"), Edit(path=_PATH, text=_TEXT, aliases=())
    ),
    "Glob": Glob(path="path", glob="pattern"),
    "Grep": Search(path="path", glob="glob", splits_glob=True),
    "WebFetch": Fetch(),
    **dict.fromkeys(("Agent", "Task"), Spawn(prompt="prompt")),
    "Workflow": _workflow,
    "Skill": _skill,
    **dict.fromkeys(_HARMLESS, HARMLESS),
}
