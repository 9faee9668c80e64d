"""Asking a model through its maker's SDK. No request is retried: the day stays queued instead."""

from __future__ import annotations

import re

from context_lifecycle.errors import CLError
from context_lifecycle.hosts.api_failure import from_status
from context_lifecycle.memory.distill.keys import key_for, without_keys
from context_lifecycle.memory.distill.lanes import Lane, LaneDown
from context_lifecycle.memory.distill.proposals import BadReply
from context_lifecycle.memory.distill.request import INSTRUCTIONS
from context_lifecycle.secrets import redact
from context_lifecycle.text import one_line

_MAX_TOKENS = 16_000
_ABOUT_THIS_REQUEST = (400, 413, 422)
_WHOLE = ("end_turn", "stop", "stop_sequence")
_ENDINGS = {
    "max_tokens": "the reply was cut off",
    "length": "the reply was cut off",
    "model_context_window_exceeded": "the reply was cut off: the model's context is full",
    "refusal": "the model refused to answer",
    "content_filter": "the provider's content filter refused the reply",
}
_SPENT = re.compile(r"(?i)exceeded your (current )?quota|(usage|spend(ing)?|billing)[\w -]* limit")


def _anthropic(lane: Lane, request: str) -> tuple[str, str]:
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
    return text, str(message.stop_reason)


def _openai(lane: Lane, request: str) -> tuple[str, str]:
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
    if choice.message.refusal:
        return choice.message.refusal, "refusal"
    return str(choice.message.content or ""), str(choice.finish_reason)


def ask(lane: Lane, request: str) -> str:
    try:
        text, ending = {"anthropic": _anthropic, "openai": _openai}[lane.name](lane, request)
    except (AttributeError, LookupError, TypeError, ValueError):  # the SDKs do not validate
        raise BadReply(f"the server's answer is not in the {lane.name} format.") from None
    except Exception as error:  # the two SDKs' errors share no base
        raise _failure(error) from None
    if ending not in _WHOLE:
        problem = _ENDINGS.get(ending, f"the reply ended with {one_line(ending, 40)!r}")
        said = f": {_shown(text)}" if ending == "refusal" and text.strip() else "."
        raise BadReply(problem + said)
    return text


def _failure(error: Exception) -> CLError:
    """A spent quota comes as a 429 from one maker and a 400 from the other. No wait mends it."""
    status, said = getattr(error, "status_code", None), _shown(str(error))
    kind = from_status(status, str(error)).kind
    if kind == "billing" or _SPENT.search(str(error)):
        fix = "add credit or raise the limit with the provider, or use another --lane."
        return LaneDown(f"the account's quota or credit is spent: {said}", fix)
    if kind == "auth":
        return LaneDown(
            f"the key was not accepted: {said}", "check the key, or use another --lane."
        )
    if status in _ABOUT_THIS_REQUEST:
        return BadReply(f"the request failed: {said}")
    return LaneDown(f"{'it is rate-limited' if status == 429 else 'the request failed'}: {said}")


def _shown(text: str) -> str:
    return one_line(redact(without_keys(text)), 300)
