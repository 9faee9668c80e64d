"""May this call run, and what does the answer do to the lease?"""

from __future__ import annotations

from context_lifecycle.guard import budgets, transitions
from context_lifecycle.guard.lease_rules import LEASE_NOTICES, LEASE_RULES
from context_lifecycle.guard.safety.findings import guard_findings
from context_lifecycle.guard.verdict import Finding, Verdict
from context_lifecycle.guard.wrap_up import CHECKPOINT, wrap_up_kind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.facts import Facts, Holder, RiskSettings
    from context_lifecycle.guard.transitions import AnyUsage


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

MAX_DENIALS_IN_A_ROW = 20
MAX_UNCHARGED_IN_A_ROW = 100  # a loop of `cl status` is a loop too
MAX_REFUSALS_IN_WRAP_UP = 5
MAX_WRAP_UP_CALLS = 10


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


def evaluate_pre_tool_use(facts: Facts) -> Verdict:
    """Runs every rule on one tool call."""
    kind = wrap_up_kind(facts.action, facts.places)
    verdict = _judge_wrap_up(facts, kind) if kind else _judge_work(facts)
    if facts.guard.mode != "observe":
        return verdict
    return Verdict(
        findings=tuple(finding for finding in verdict.findings if not finding.blocks),
        would_block=tuple(finding for finding in verdict.findings if finding.blocks),
    )


def _state(facts: Facts) -> str:
    timed = facts.guard.enforce_lease
    return budgets.lease_state(facts.lease, facts.issuers, facts.now, timed=timed)


def _judge_work(facts: Facts) -> Verdict:
    findings = [finding for rule in (*LEASE_RULES, *LEASE_NOTICES) if (finding := rule(facts))]
    findings += guard_findings(facts) + risk_findings(facts)
    if facts.conduct:
        from context_lifecycle.guard.conduct import conduct_findings

        findings += conduct_findings(facts, facts.conduct)
    blocks = tuple(finding for finding in findings if finding.blocks)
    if not blocks:
        return Verdict(findings=tuple(findings))
    # A notice that is given once waits for a call that runs.
    fired = (*blocks, *(f for f in findings if not f.blocks and not f.once))
    return Verdict(findings=fired, ends_turn=_should_end_turn(facts))


def _should_end_turn(facts: Facts) -> bool:
    subagent = facts.subagent
    if facts.lease.usage.closed or not subagent:
        return bool(facts.lease.usage.closed)
    worker_ended = subagent.worker and budgets.endings(subagent.worker, facts.now)
    has_a_future = subagent.admitted and not worker_ended and _state(facts) == "active"
    return subagent.denials >= (MAX_DENIALS_IN_A_ROW if has_a_future else MAX_REFUSALS_IN_WRAP_UP)


def _judge_wrap_up(facts: Facts, kind: str) -> Verdict:
    if facts.lease.usage.wrap_up_calls >= MAX_WRAP_UP_CALLS and _state(facts) != "active":
        if kind == "checkpoint":
            return Verdict(ends_turn=True)
        spent = Finding(
            rule="wrap-up-spent",
            problem=f"This lease has ended and its {MAX_WRAP_UP_CALLS} extra calls are used.",
            fix=f"Run {CHECKPOINT}, then stop.",
        )
        return Verdict(findings=(spent,), ends_turn=_should_end_turn(facts))
    if kind != "file":
        return Verdict()  # `cl` redacts what it saves, so even a secret does not shut the way out
    text_alone = facts.replace(action=facts.action.replace(effects=()))
    return Verdict(findings=tuple(guard_findings(text_alone)))


def advance(usage: AnyUsage, facts: Facts, verdict: Verdict, *, new_batch: bool = True) -> AnyUsage:
    """Returns the totals after a verdict. `new_batch` is false for a refusal's batch siblings."""
    active = _state(facts) == "active"
    if verdict.decision == "block":
        return usage if facts.subagent else _after_denial(usage, active, new_batch)
    if wrap_up_kind(facts.action, facts.places):
        if not active:
            return usage.replace(wrap_up_calls=usage.wrap_up_calls + 1)
        return _halt_if_stuck(usage.replace(uncharged=usage.uncharged + 1))
    spawns = facts.action.kind == "spawn"
    # What a subagent is told, its parent has not heard.
    told = [key for f in verdict.findings for key in f.once.split() if not facts.subagent]
    charged = usage.replace(
        tool_calls=usage.tool_calls + 1,
        subagents=usage.subagents + spawns,
        reserved_subagents=usage.reserved_subagents + spawns,
        unsaved=usage.unsaved + facts.action.may_change_files,
        told=tuple(dict.fromkeys([*usage.told, *told])),
    )
    if facts.subagent:
        return charged
    return charged.replace(denials=0, uncharged=0, refusals=0, wrap_up_calls=0)


def _after_denial(usage: AnyUsage, active: bool, new_batch: bool) -> AnyUsage:
    if active:
        counted = usage.replace(denials=usage.denials + 1, uncharged=usage.uncharged + 1)
        return _halt_if_stuck(counted)
    counted = usage.replace(refusals=usage.refusals + new_batch)
    if counted.refusals < MAX_REFUSALS_IN_WRAP_UP:
        return counted
    return transitions.after(counted, "ignore_refusals", has_ended=True)


def _halt_if_stuck(usage: AnyUsage) -> AnyUsage:
    stuck = usage.denials >= MAX_DENIALS_IN_A_ROW or usage.uncharged >= MAX_UNCHARGED_IN_A_ROW
    return transitions.after(usage, "stall") if stuck else usage
