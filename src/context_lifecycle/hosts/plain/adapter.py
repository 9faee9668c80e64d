"""Any other host: exit 0 allows and exit 2 blocks, as in format 0.1."""

from __future__ import annotations

from context_lifecycle.hosts.claude import adapter as claude
from context_lifecycle.hosts.codex import adapter as codex
from context_lifecycle.hosts.events import Answer, Reply
from context_lifecycle.io import compact_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from context_lifecycle.hosts.events import Payload

_BRIEFED = ("session_start", "subagent_start", "user_prompt_submit")


class PlainAdapter(claude.ClaudeAdapter):
    """Its payloads and transcripts are Claude Code's, and it may name its tools as Codex does."""

    tools = codex.ADAPTER.tools | claude.ADAPTER.tools
    default_models = ()

    def is_foreign(self, payload: Payload, env: Mapping[str, str]) -> bool:
        return False

    def render(self, name: str, answer: Answer) -> Reply:
        if answer.block:
            body = compact_json.dumps({"decision": "block", "reason": answer.block})
            return Reply(stdout=body, stderr=answer.block, exit_code=2)
        if name in _BRIEFED:
            return Reply(stdout="\n".join(answer.context), stderr="\n".join(answer.to_user))
        return Reply(stderr="\n".join([*answer.context, *answer.to_user]))


ADAPTER = PlainAdapter()
