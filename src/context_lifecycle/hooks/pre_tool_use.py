"""The evaluator for callers who build `Places` themselves, and know nothing of the hosts."""

from __future__ import annotations

from context_lifecycle.guard import pre_tool_use
from context_lifecycle.guard.facts import Facts
from context_lifecycle.guard.verdict import Verdict
from context_lifecycle.hosts.protected import host_places


def evaluate_pre_tool_use(facts: Facts) -> Verdict:
    """Runs every rule on one tool call. The clients' settings and logins are protected too."""
    places = facts.places
    known = host_places(places.anchor, {"HOME": places.home})
    return pre_tool_use.evaluate_pre_tool_use(
        facts.replace(places=places.replace(**known | places.given()))
    )
