"""Why the API stopped Codex. Its exit code is 1 for all; its rollout tells them apart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from context_lifecycle.hosts.api_failure import ApiFailure, from_status, last_records

_FINAL_ERRORS = ("bad_request", "context_window_exceeded", "cyber_policy")
_TRY_AGAIN = re.compile(r"again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)")


def read_failure(transcript: str, output: str) -> ApiFailure | None:
    payloads = (record.get("payload") or {} for record in last_records(transcript))
    turn = list(takewhile(lambda payload: payload.get("type") != "task_started", payloads))
    error = next((p.get("error") for p in turn if p.get("type") == "task_complete"), None)
    if not error:
        return None
    message, info = error["message"], error.get("codex_error_info") or ""
    name, details = next(iter(info.items())) if isinstance(info, dict) else (info, {})
    if name == "usage_limit_exceeded":
        if "usage limit" not in message:  # it has the same name for an account with no credit
            return ApiFailure("billing", message)
        return ApiFailure("usage-limit", message, max(_resets(turn), default=_stated_time(message)))
    if name == "unauthorized":
        return ApiFailure("auth", message)
    if name in _FINAL_ERRORS or "invalid_request_error" in message:
        return ApiFailure("api-error", message, is_final=True)
    stated = re.search(r"status:? (\d{3})\b", message)
    return from_status(details.get("http_status_code") or (stated and int(stated[1])), message)


def _resets(turn: list[dict[str, Any]]) -> Iterator[float]:
    """When each window that is used up opens again."""
    limits: dict[str, Any] = next((p["rate_limits"] for p in turn if p.get("rate_limits")), {})
    windows = [w for name in ("primary", "secondary") if (w := limits.get(name))]
    return (w["resets_at"] for w in windows if w["used_percent"] >= 100 and w.get("resets_at"))


def _stated_time(message: str) -> float | None:
    """The end of the minute that the message names. It is local, and has no date if it is today."""
    if not (found := _TRY_AGAIN.search(message)):
        return None
    day = found[1] + found[2] if found[1] else datetime.now().strftime("%b %d, %Y")
    minute = datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p")
    return (minute + timedelta(minutes=1)).timestamp()
