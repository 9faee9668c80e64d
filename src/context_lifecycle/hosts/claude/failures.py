"""Why the API stopped Claude Code. Its exit code is 1 for all; its transcript tells them apart."""

from __future__ import annotations

from typing import Any

from context_lifecycle.hosts.api_failure import ApiFailure, Kind, from_status, last_records

_KINDS: dict[str, Kind] = {"authentication_failed": "auth", "billing_error": "billing"}
_FINAL_ERRORS = ("invalid_request", "model_not_found")


def read_failure(transcript: str, output: str) -> ApiFailure | None:
    last = next(filter(_is_reply, last_records(transcript)), {})
    if last.get("subtype") == "api_error":  # it was ended while it was still retrying
        return _while_retrying(last["error"])
    if not last.get("isApiErrorMessage"):
        return None
    message, error = _text(last), str(last.get("error"))
    if last.get("apiError") == "usage_limit_reached":
        return ApiFailure("usage-limit", message, (last.get("quotaLimits") or {}).get("resetsAt"))
    if error in _KINDS or error in _FINAL_ERRORS:
        return ApiFailure(_KINDS.get(error, "api-error"), message, is_final=True)
    return from_status(last.get("apiErrorStatus"), message)


def _is_reply(record: dict[str, Any]) -> bool:
    return record.get("type") == "assistant" or record.get("subtype") == "api_error"


def _while_retrying(error: dict[str, Any]) -> ApiFailure:
    message = f"API Error: {error.get('formatted') or error['message']}"
    return from_status(error.get("status"), message)


def _text(record: dict[str, Any]) -> str:
    return " ".join(block.get("text", "") for block in record["message"]["content"]).strip()
