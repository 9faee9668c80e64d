"""What the agent says of its plan, in Claude Code's transcripts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def statements(record: Any) -> Iterator[tuple[str, str, str]]:
    """One line's time, kind (`todos`, one more `todo`, or `words`) and text."""
    if record["type"] != "assistant" or record["message"].get("model") == "<synthetic>":
        return
    at = str(record.get("timestamp", ""))
    for block in record["message"]["content"]:
        if block["type"] == "text":
            yield at, "words", str(block["text"])
        elif block.get("name") == "ExitPlanMode":
            yield at, "todos", str(block["input"]["plan"])
        elif block.get("name") == "TaskCreate":
            yield at, "todo", str(block["input"]["subject"])
        elif block.get("name") == "TodoWrite":
            steps = (f"{todo['content']} ({todo['status']})" for todo in block["input"]["todos"])
            yield at, "todos", "; ".join(steps)
