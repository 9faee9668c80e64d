"""Any other host: exit 0 allows and exit 2 blocks, as in format 0.1. Payloads are Claude Code's."""

from __future__ import annotations

from context_lifecycle.hosts.claude.events import read_event
from context_lifecycle.hosts.events import Answer, Reply
from context_lifecycle.io import compact_json

__all__ = ["read_event", "render"]

_BRIEFED = ("session_start", "subagent_start", "user_prompt_submit")


def render(name: str, answer: Answer) -> Reply:
    if answer.block:
        body = compact_json.dumps({"decision": "block", "reason": answer.block})
        return Reply(stdout=body, stderr=answer.block, exit_code=2)
    if name in _BRIEFED:
        return Reply(stdout="\n".join(answer.context), stderr="\n".join(answer.to_user))
    return Reply(stderr="\n".join([*answer.context, *answer.to_user]))
