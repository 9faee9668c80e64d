"""Every way in which a lease changes state. Nothing else sets `halted` or `closed`.

A lease is active, in wrap-up or closed. A spent budget puts it in wrap-up with no transition.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    from context_lifecycle.guard.facts import Usage

    AnyUsage = TypeVar("AnyUsage", bound=Usage)

# Each value of `Usage.halted`, as the rest of a sentence that begins `This lease`.
HALTS = {
    "revoked": "was revoked",
    "denials": "ended after too many calls in a row that did no work",
    "journal-lost": "has lost its journal, so what it used is unknown",
    "daily-cap": "is held by the `daily:` cap until midnight",
}
# Each value of `Usage.closed`.
CLOSINGS = {
    "checkpointed": "its lease ended and its work is checkpointed",
    "refusals": "its lease ended and the calls went on; an automatic checkpoint is saved",
    "ended": "it was ended",
    "resumed": "its work was resumed in another session",
}

_UNCLOSED = ("active", "capped", "wrap_up")
_ANY = (*_UNCLOSED, "closed", "resumed")
_FRESH_COUNTS = {"denials": 0, "uncharged": 0, "refusals": 0, "wrap_up_calls": 0}

# Each event: the states in which it has an effect, and what it sets. `capped` is the wrap-up that
# the daily cap causes, and `resumed` the closing after which another session holds the work.
TRANSITIONS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "stall": (("active",), {"halted": "denials"}),
    "reach_daily_cap": (("active",), {"halted": "daily-cap"}),
    "leave_daily_cap": (("capped",), {"halted": "", **_FRESH_COUNTS}),
    "lose_journal": (_ANY, {"halted": "journal-lost"}),
    "revoke": (_ANY, {"halted": "revoked"}),
    "checkpoint": (("capped", "wrap_up"), {"closed": "checkpointed"}),
    "ignore_refusals": (("capped", "wrap_up"), {"closed": "refusals"}),
    "find_archived": (_UNCLOSED, {"closed": "ended"}),
    "end": ((*_UNCLOSED, "closed"), {"closed": "ended"}),
    "resume": (_ANY, {"closed": "resumed"}),
    "renew": (_ANY, {"halted": "", "closed": "", **_FRESH_COUNTS}),
}


def after(usage: AnyUsage, event: str, *, has_ended: bool = False) -> AnyUsage:
    """`has_ended`: a budget is spent, or an issuer's lease is over."""
    states, changes = TRANSITIONS[event]
    return usage.replace(**changes) if _state(usage, has_ended) in states else usage


def _state(usage: Usage, has_ended: bool) -> str:
    if usage.closed:
        return "resumed" if usage.closed == "resumed" else "closed"
    if usage.halted == "daily-cap":
        return "capped"
    return "wrap_up" if usage.halted or has_ended else "active"
