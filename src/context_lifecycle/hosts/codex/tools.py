"""Codex's tools, as its hooks name them."""

from __future__ import annotations

from context_lifecycle.hosts.codex.record import HOST
from context_lifecycle.hosts.tools import HARMLESS, Patch, Read, Shell, Spawn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.tools import Tools

_ABOUT_AGENTS = (
    *("wait_agent", "list_agents", "close_agent", "resume_agent", "interrupt_agent"),
    *("followup_task", "send_input", "send_message"),
)
_HARMLESS = (
    *("update_plan", "get_goal", "create_goal", "update_goal", "request_user_input"),
    *("request_permissions", "clocksleep", "clockcurr_time", "web_search", "tool_search"),
    *("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"),
    *_ABOUT_AGENTS,
    *(HOST.tool_namespace + name for name in _ABOUT_AGENTS),
)

TOOLS: Tools = {
    "Bash": Shell(),
    "apply_patch": Patch(text="command input"),
    "view_image": Read(path="path"),
    **dict.fromkeys(
        ("spawn_agent", f"{HOST.tool_namespace}spawn_agent"), Spawn(prompt="message prompt")
    ),
    **dict.fromkeys(_HARMLESS, HARMLESS),
}
