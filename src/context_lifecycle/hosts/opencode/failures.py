"""Why the API stopped OpenCode. Its plugin reports an error along with the usage."""

from __future__ import annotations

from context_lifecycle.hosts.api_failure import ApiFailure, from_status, last_records


def read_failure(transcript: str, output: str) -> ApiFailure | None:
    last = next(last_records(transcript), {})
    message, status = str(last.get("message", "")), last.get("statusCode")
    if last.get("error") == "ProviderAuthError":
        return ApiFailure("auth", message)
    if last.get("error") == "APIError":
        return from_status(status if isinstance(status, int) else None, message)
    return None
