"""Plays Claude Code's part in `cl demo`: it fires the real hooks and keeps a transcript."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from context_lifecycle.hosts.command_line import take_option

RUNTIME = "claude"
_MODEL = "claude-sonnet-5-5"
_USAGE = {"input_tokens": 900, "cache_read_input_tokens": 40_000, "output_tokens": 1_200}


class StandIn:
    def __init__(self, args: Sequence[str]) -> None:
        [settings], _ = take_option(args, "--settings")
        self._hooks = json.loads(Path(settings).read_bytes())["hooks"]
        self._id = str(uuid.uuid4())
        self._transcript = Path(tempfile.gettempdir(), f"{self._id}.jsonl")

    @staticmethod
    def is_launch(args: Sequence[str]) -> bool:
        """`cl` also starts the client to ask about its login."""
        return "--settings" in args

    def begin(self) -> str:
        """Returns the brief."""
        self._transcript.touch()
        return self._fire("SessionStart", source="startup").get("additionalContext", "")

    def write(self, name: str, content: str) -> tuple[bool, str]:
        """Returns whether the call was allowed, and what the agent was told."""
        call = self._call("Write", file_path=os.path.abspath(name), content=content)
        is_allowed, told = self._ask(call)
        if is_allowed:
            Path(name).write_text(content)
            self._fire("PostToolUse", **call, tool_response={})
        return is_allowed, told

    def shell(self, command: str) -> tuple[bool, str]:
        """The command is judged and never run. The hook itself saves a `cl checkpoint`."""
        call = self._call("Bash", command=command)
        is_allowed, told = self._ask(call)
        if is_allowed:
            self._fire("PostToolUse", **call, tool_response={"stdout": ""})
        return is_allowed, told

    def meet_usage_limit(self, message: str, seconds: float) -> None:
        limit = {
            "apiError": "usage_limit_reached",
            "quotaLimits": {"resetsAt": time.time() + seconds},
        }
        reply = {"model": "<synthetic>", "content": [{"type": "text", "text": message}]}
        self._transcribe(message=reply, isApiErrorMessage=True, **limit)

    def end(self) -> None:
        self._fire("SessionEnd", reason="other")

    def _call(self, tool: str, **given: str) -> dict[str, Any]:
        self._transcribe(message={"id": uuid.uuid4().hex, "model": _MODEL, "usage": _USAGE})
        return {"tool_name": tool, "tool_input": given, "tool_use_id": uuid.uuid4().hex}

    def _ask(self, call: dict[str, Any]) -> tuple[bool, str]:
        answer = self._fire("PreToolUse", **call)
        reason = answer.get("permissionDecisionReason", "")
        return not reason, reason or answer.get("additionalContext", "")

    def _transcribe(self, **fields: Any) -> None:
        with self._transcript.open("a") as file:
            print(json.dumps({"type": "assistant", **fields}), file=file)

    def _fire(self, event: str, **fields: Any) -> dict[str, str]:
        fields |= {
            "session_id": self._id,
            "cwd": os.getcwd(),
            "transcript_path": str(self._transcript),
        }
        command = self._hooks[event][0]["hooks"][0]["command"]
        payload = json.dumps(fields).encode()
        answer = subprocess.run(command, shell=True, input=payload, stdout=subprocess.PIPE).stdout
        return dict(json.loads(answer or "{}").get("hookSpecificOutput", {}))
