"""What the agent says of its plan, in Codex's rollouts."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any


def statements(record: Any) -> Iterator[tuple[str, str, str]]:
    """One line's time, kind (`todos` or `words`) and text."""
    if record["type"] != "response_item":
        return
    at, item = str(record.get("timestamp", "")), record["payload"]
    if item["type"] == "message" and item["role"] == "assistant":
        yield at, "words", "".join(part["text"] for part in item["content"])
    elif item.get("name") == "update_plan":
        steps = json.loads(item["arguments"])["plan"]
        yield at, "todos", "; ".join(f"{step['step']} ({step['status']})" for step in steps)
