"""Why the API stopped Gemini CLI, which says so only in its output."""

from __future__ import annotations

import re
import time

from context_lifecycle.hosts.api_failure import ApiFailure, from_status

_BEGAN = "Error when talking to Gemini API"
_STATUS = re.compile(r"^  (?:status|code): (\d{3})\b|\(Status: (\d{3})\)", re.MULTILINE)
_MESSAGE = re.compile(
    r'^(?:An unexpected critical error occurred: |\[API Error: |    "message": ")(.+)', re.MULTILINE
)
_DELAY = re.compile(r"^  retryDelayMs: (\d+)", re.MULTILINE)
_BAD_KEY = re.compile(r"API key (not valid|expired)|API_KEY_INVALID")  # these come with status 400


def read_failure(transcript: str, output: str) -> ApiFailure | None:
    _, began, report = output.rpartition(_BEGAN)
    statuses, messages = _STATUS.findall(report), _MESSAGE.findall(report)
    if not began and not (statuses and messages):
        return None
    message = (
        messages[-1].strip('",') if messages else report.partition("\n")[0].split(".json ")[-1]
    )
    if _BAD_KEY.search(report):
        return ApiFailure("auth", message)
    if "TerminalQuotaError" in report:
        delay = _DELAY.search(report)
        return ApiFailure("usage-limit", message, delay and time.time() + int(delay[1]) / 1000)
    return from_status(int("".join(statuses[-1])) if statuses else None, message)
