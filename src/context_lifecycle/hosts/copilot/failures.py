"""Why the API stopped Copilot CLI, by the last error in its transcript."""

from __future__ import annotations

from context_lifecycle.hosts.api_failure import ApiFailure, Kind, from_status, last_records

_KINDS: dict[str, Kind] = {"authentication": "auth", "authorization": "auth", "quota": "billing"}
_SINCE_THE_ERROR = ("assistant.message", "user.message")


def read_failure(transcript: str, output: str) -> ApiFailure | None:
    for record in (each for each in last_records(transcript) if not each.get("agentId")):
        if record.get("type") in _SINCE_THE_ERROR:
            break
        if record.get("type") == "session.error" and isinstance(error := record.get("data"), dict):
            message, status = " ".join(str(error.get("message")).split()), error.get("statusCode")
            if kind := _KINDS.get(str(error.get("errorType"))):
                return ApiFailure(kind, message)
            return from_status(status if isinstance(status, int) else None, message)
    return None
