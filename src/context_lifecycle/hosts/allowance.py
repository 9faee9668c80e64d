"""A client's account: who pays, how much of a subscription is used, and why the API stopped it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from context_lifecycle.hosts.host import Host

Kind = Literal["usage-limit", "auth", "billing", "api-error"]

_TAIL_BYTES = 1 << 20
_CURED_BY_NO_RETRY = range(400, 500)
_STATUS_KINDS: dict[int, Kind] = {401: "auth", 402: "billing", 403: "auth"}
_PASSING_STATUSES = (408, 409, 425, 429)
_NO_CREDIT = re.compile(
    r"credit balance|insufficient[_ ](quota|credits?|funds)|spend(ing)?[_ ](limit|cap)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Payer:
    sentence: str  # it may name a variable, and never holds any part of a key
    is_logged_in: bool = True  # false only if the client says so
    is_subscription: bool = False


def api_key_pays(host: Host, source: str, *, beats_login: bool = False) -> Payer:
    note = " That key beats any login." * beats_login
    return Payer(f"{host.title} is paid for by an API key ({source}).{note}")


def subscription_pays(host: Host, source: str) -> Payer:
    return Payer(f"{host.title} is paid for by a subscription ({source}).", is_subscription=True)


def provider_pays(host: Host, provider: str) -> Payer:
    return Payer(f"{host.title} is paid for by your account with {provider}.")


def unknown_payer(host: Host) -> Payer:
    return Payer(f"{host.title} does not say whether an API key or a subscription pays.")


def nobody_pays(host: Host, login: str) -> Payer:
    return Payer(f"{host.title} has no login and no API key: run `{login}`.", is_logged_in=False)


@dataclass(frozen=True)
class Window:
    """One reading of a period over which a subscription's use is limited."""

    name: str  # such as `5-hour` or `weekly`
    used: float  # 1 is all of it
    resets_at: float | None = None  # seconds since the epoch
    is_overage: bool = False  # it is used up, and further requests are paid for apart

    def __str__(self) -> str:
        return f"{self.name} {self.used:.0%}"


@dataclass(frozen=True)
class ApiFailure:
    kind: Kind
    message: str  # in the client's words
    resets_at: float | None = None  # seconds since the epoch
    is_final: bool = False  # the request itself was refused, such as one for an unknown model

    @property
    def may_pass(self) -> bool:
        """Whether waiting could help."""
        return self.kind in ("usage-limit", "api-error") and not self.is_final


def from_status(status: int | None, message: str) -> ApiFailure:
    """Classifies a failure, for a client that tells at most the HTTP status."""
    if _NO_CREDIT.search(message):
        return ApiFailure("billing", message)
    is_final = status in _CURED_BY_NO_RETRY and status not in _PASSING_STATUSES
    return ApiFailure(_STATUS_KINDS.get(status or 0, "api-error"), message, is_final=is_final)


def last_records(transcript: str) -> Iterator[dict[str, Any]]:
    """Yields the JSON lines near a file's end, the last first. A missing file has none."""
    try:
        with open(transcript, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().splitlines()
    except OSError:
        return
    for line in reversed(lines):
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if isinstance(record, dict):
            yield record
