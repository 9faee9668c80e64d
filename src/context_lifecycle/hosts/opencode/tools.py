"""OpenCode's tools."""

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
    "bash": Shell(folder="workdir"),
    "write": Write(path="filePath", text="content"),
    "edit": Edit(path="filePath", text="newString"),
    "apply_patch": Patch(text="patchText"),
    "read": Read(path="filePath"),
    "glob": Glob(path="path", glob="pattern"),
    "grep": Search(path="path", glob="include"),
    "webfetch": Fetch(),
    "task": Spawn(prompt="prompt"),
    **dict.fromkeys(("websearch", "skill", "todowrite", "question", "invalid"), HARMLESS),
}
