"""Asking a model through its maker's SDK. No request is retried: the day stays queued instead."""

from __future__ import annotations

from context_lifecycle.memory.distill.keys import key_for, without_keys
from context_lifecycle.memory.distill.lanes import Lane, LaneDown
from context_lifecycle.memory.distill.proposals import BadReply
from context_lifecycle.memory.distill.request import INSTRUCTIONS
from context_lifecycle.secrets import redact
from context_lifecycle.text import one_line

_MAX_TOKENS = 16_000
_ABOUT_THIS_REQUEST = (400, 413, 422)


def _anthropic(lane: Lane, request: str) -> tuple[str, bool]:
    from anthropic import Anthropic

    key, url = key_for(lane.name), lane.base_url or None
    with Anthropic(api_key=key, base_url=url, timeout=lane.seconds, max_retries=0) as client:
        message = client.messages.create(
            model=lane.model or "claude-sonnet-5-6",
            max_tokens=_MAX_TOKENS,
            system=INSTRUCTIONS,
            messages=[{"role": "user", "content": request}],
        )
    text = "".join(block.text for block in message.content if block.type == "text")
    return text, message.stop_reason == "end_turn"


def _openai(lane: Lane, request: str) -> tuple[str, bool]:
    """Chat Completions, since that is what compatible servers offer."""
    from openai import OpenAI

    key, url = key_for(lane.name), lane.base_url or None
    with OpenAI(api_key=key, base_url=url, timeout=lane.seconds, max_retries=0) as client:
        completion = client.chat.completions.create(
            model=lane.model or "gpt-6.2-sol",
            messages=[
                {"role": "system", "content": INSTRUCTIONS},
                {"role": "user", "content": request},
            ],
        )
    choice = completion.choices[0]
    return str(choice.message.content or ""), choice.finish_reason == "stop"


def ask(lane: Lane, request: str) -> str:
    try:
        text, is_whole = {"anthropic": _anthropic, "openai": _openai}[lane.name](lane, request)
    except (AttributeError, LookupError, TypeError, ValueError):  # the SDKs do not validate
        raise BadReply(f"the server's answer is not in the {lane.name} format.") from None
    except Exception as error:  # the two SDKs' errors share no base
        status = getattr(error, "status_code", None)
        kind = BadReply if status in _ABOUT_THIS_REQUEST else LaneDown
        cause = "it is rate-limited" if status == 429 else "the request failed"
        raise kind(f"{cause}: {one_line(redact(without_keys(str(error))), 300)}") from None
    if not is_whole:
        raise BadReply("the reply was cut off.")
    return text
