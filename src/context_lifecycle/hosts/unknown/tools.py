"""It may keep Claude Code's names for its tools, but not those of their arguments."""

from __future__ import annotations

from context_lifecycle.hosts.tools import Edit, Glob, Read, Search, Shell, Write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.tools import Tools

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
