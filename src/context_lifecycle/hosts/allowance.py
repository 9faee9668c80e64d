"""Who pays for a client's requests, and how much of a subscription is used."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Payer:
    sentence: str  # it may name a variable, and never holds any part of a key
    is_logged_in: bool = True  # false only if the client says so
    is_subscription: bool = False


@dataclass(frozen=True)
class Window:
    """One reading of a period over which a subscription's use is limited."""

    name: str  # such as `5-hour` or `weekly`
    used: float  # 1 is all of it
    resets_at: float | None = None  # seconds since the epoch
    is_overage: bool = False  # it is used up, and further requests are paid for apart

    def __str__(self) -> str:
        return f"{self.name} {self.used:.0%}"
