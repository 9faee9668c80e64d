"""Gemini CLI's tools."""

from __future__ import annotations

from context_lifecycle.hosts.tools import (
    HARMLESS,
    Edit,
    Fetch,
    Finish,
    Glob,
    List,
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
    "run_shell_command": Shell(folder="dir_path"),
    "write_file": Write(path="file_path", text="content"),
    "replace": Edit(path="file_path", text="new_string"),
    "read_file": Read(path="file_path"),
    "read_many_files": Search(path="", glob="include"),
    "list_directory": List(path="dir_path"),
    "glob": Glob(path="dir_path", glob="pattern"),
    "grep_search": Search(path="dir_path", glob="include_pattern"),
    "web_fetch": Fetch(url="prompt url", in_prose=True),
    "invoke_agent": Spawn(prompt="prompt"),
    "complete_task": Finish(),
    **dict.fromkeys(("google_web_search", "activate_skill", "ask_user"), HARMLESS),
    **dict.fromkeys(("update_topic", "write_todos", "enter_plan_mode", "exit_plan_mode"), HARMLESS),
    **dict.fromkeys(("list_background_processes", "read_background_output"), HARMLESS),
}
