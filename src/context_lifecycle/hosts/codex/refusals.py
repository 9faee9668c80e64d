"""Calls that Codex did not run. It fires no hook for them, so only the rollout tells."""

from __future__ import annotations

from context_lifecycle.io import compact_json
from context_lifecycle.io.files import last_line_with


def refusal(transcript: str, call_id: str) -> str:
    """What Codex told the model instead of running the call; empty if that is not known."""
    try:
        line = last_line_with(
            transcript, f'"call_id":{compact_json.dumps(call_id)},"output"'.encode()
        )
        output = compact_json.loads(line)["payload"]["output"]
    except (OSError, ValueError, LookupError):
        return ""
    has_started = not isinstance(output, str) or "Wall time" in output or "aborted" in output
    return "" if has_started else str(output)
