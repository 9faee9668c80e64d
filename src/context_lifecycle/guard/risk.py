"""The five `context_risk` flags, set by hand or measured."""

from __future__ import annotations

from context_lifecycle.guard import budgets
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.guard.wrap_up import CHECKPOINT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.facts import Facts, Holder, RiskSettings

_SPAWNS = ("spawn", "launcher")
_LOADERS = ("Read", "Bash", "Glob")

# flag: (the tools or kinds of call that it concerns, whether it blocks when set by hand,
#        what it means, what to do)
FLAGS: dict[str, tuple[tuple[str, ...], bool, str, str]] = {
    "long_lived_session": (
        (),
        False,
        "This session is old or its context is large",
        f"Run {CHECKPOINT}, so that a fresh session can take over.",
    ),
    "high_parallelism": (
        _SPAWNS,
        True,
        "Too many workers are running at once",
        "Wait for them, or do the work yourself.",
    ),
    "subagent_heavy": (
        _SPAWNS,
        False,
        "This session has started many subagents",
        "Prefer doing the work yourself.",
    ),
    "checkpoint_stale": (
        (),
        True,
        "The last checkpoint is out of date",
        f"Run {CHECKPOINT}, then go on.",
    ),
    "reload_scope_too_large": (
        _LOADERS,
        False,
        "A lot has been loaded into this context",
        f"Load only what the next step needs, or run {CHECKPOINT} and stop.",
    ),
}


def measured_flags(lease: Holder, risk: RiskSettings, now: float) -> list[str]:
    usage = lease.usage
    measures = (
        ("long_lived_session", budgets.used(lease, "minutes", now), risk.session_minutes),
        ("long_lived_session", usage.context_tokens, risk.context_tokens),
        ("high_parallelism", usage.live_subagents + usage.reserved_subagents, risk.live_subagents),
        ("subagent_heavy", usage.subagents, risk.total_subagents),
        ("checkpoint_stale", usage.unsaved, risk.unsaved_calls),
        ("reload_scope_too_large", usage.bytes_loaded, risk.bytes_loaded),
    )
    return list(dict.fromkeys(flag for flag, value, most in measures if 0 < most <= value))


def risk_findings(facts: Facts) -> list[Finding]:
    """A hand-set flag speaks on every call that it concerns; a measured one warns once."""
    measured = measured_flags(facts.lease, facts.risk, facts.now)
    findings = []
    for flag, (concerns, blocks_by_hand, meaning, fix) in FLAGS.items():
        if concerns and facts.action.kind not in concerns and facts.action.tool not in concerns:
            continue
        by_hand = flag in facts.risk_flags
        blocks = (by_hand and blocks_by_hand) or (flag in measured and flag in facts.risk.block)
        is_news = flag in measured and flag not in facts.lease.usage.told and not facts.subagent
        if by_hand or blocks or is_news:
            findings.append(
                Finding(
                    rule=flag.replace("_", "-"),
                    problem=f"{meaning} ({flag}).",
                    fix="Reply now with what you have." if blocks and facts.subagent else fix,
                    blocks=blocks,
                    once="" if by_hand or blocks else flag,
                )
            )
    return findings
