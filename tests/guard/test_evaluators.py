"""The pure decisions: each rule as a row, and the promises as properties."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_lifecycle.guard.catalogue import LEASE_RULES
from context_lifecycle.guard.pre_tool_use import FLAGS, advance
from context_lifecycle.hooks import (
    Action,
    Effect,
    Facts,
    GuardSettings,
    Holder,
    Limits,
    Places,
    RiskSettings,
    Scope,
    StopFacts,
    Subagent,
    Terms,
    Usage,
    evaluate_pre_tool_use,
    evaluate_stop,
)

pytestmark = pytest.mark.usefixtures("scratch_environment")

START = 1_000_000.0
PLACES = Places(anchor="/r", checkout="/r", session_dir="/r/.context/sessions/me")
PATHS = ("src/a.py", "src/vendor/b.py", "docs/c.md", "infra/d.tf")


def touching(kind, path):
    effects = (Effect(kind=kind, target=f"/r/{path}"),)
    return Action(tool=kind.title(), kind="file", effects=effects)


def cl(*words):
    return Action(tool="Bash", kind="shell", literal_argv=("cl", *words))


READ, WRITE = touching("read", PATHS[0]), touching("write", PATHS[0])
SPAWN, WORKFLOW = Action(tool="Agent", kind="spawn"), Action(tool="Workflow", kind="launcher")
CHECKPOINT = cl("checkpoint", "--summary", "x")
OWN_CAPSULE = touching("write", ".context/sessions/me/active/a.yaml")


def holder(limits=None, scope=None, **usage):
    terms = Terms(limits=Limits(**limits or {}), scope=Scope(**scope or {}))
    return Holder(terms=terms, usage=Usage(started_at=START, **usage))


def facts(action=READ, lease=None, seconds=0, **more):
    return Facts(now=START + seconds, action=action, places=PLACES, lease=lease or holder(), **more)


def row(name, decision, rule, *args, **more):
    return pytest.param(facts(*args, **more), decision, rule, id=name)


UNTIMED, NEEDS_CAPSULE = GuardSettings(enforce_lease=False), GuardSettings(require_capsule=True)
SPENT = holder({"tool_calls": 3}, tool_calls=3)
ROWS = [
    row("no limits", "allow", "", WRITE, holder(tool_calls=9000), 1e6),
    row("the last call fits", "warn", "budget-low", READ, holder({"tool_calls": 3}, tool_calls=2)),
    row("one call too many", "block", "calls-spent", READ, SPENT),
    row("under 80%", "allow", "", READ, holder({"tool_calls": 10}, tool_calls=6)),
    row("told once", "allow", "", READ, holder({"tool_calls": 1}, told=["low:tool_calls"])),
    row("minutes left", "allow", "", READ, holder({"minutes": 1}), 47),
    row("minutes low", "warn", "budget-low", READ, holder({"minutes": 1}), 49),
    row("minutes spent", "block", "lease-expired", READ, holder({"minutes": 1}), 60),
    row("deadline", "block", "lease-expired", READ, holder({"expires_at": START + 5}), 6),
    row("time not enforced", "allow", "", READ, holder({"minutes": 1}), 99, guard=UNTIMED),
    row("calls still enforced", "block", "calls-spent", READ, SPENT, guard=UNTIMED),
    row("tokens", "block", "tokens-spent", READ, holder({"tokens": 9}, tokens=9)),
    row("context", "block", "context-full", READ, holder({"context_tokens": 9}, context_tokens=9)),
    row("uncounted", "block", "usage-unknown", READ, holder({"tokens": 9}), usage_problem="gone"),
    row("uncounted, unlimited", "allow", "", usage_problem="gone"),
    row("revoked", "block", "lease-revoked", READ, holder(halted="revoked")),
    row("closed", "block", "lease-closed", READ, holder(closed="ended")),
    row("issuer spent", "block", "calls-spent", issuers=(SPENT,)),
    row("issuer stuck", "allow", "", issuers=(holder(halted="denials"),)),
    row("no subagents", "block", "subagents-spent", SPAWN, holder({"subagents": 0})),
    row("nor a workflow", "block", "subagents-spent", WORKFLOW, holder({"subagents": 0})),
    row("work without them", "allow", "", WRITE, holder({"subagents": 0})),
    row("over the limit", "block", "subagents-spent", subagent=Subagent(admitted=False)),
    row("a worker", "block", "worker-cannot-spawn", SPAWN, subagent=Subagent(worker=holder())),
    row("no capsule", "block", "capsule-required", guard=NEEDS_CAPSULE, capsule_problem="none"),
    row("listed tool", "allow", "", READ, holder(scope={"allowed_tools": ["Re*"]})),
    row("other", "block", "tool-not-allowed", WRITE, holder(scope={"allowed_tools": ["Read"]})),
    row("broken file", "block", "policy-broken", policy_problem="config.yaml:3: ..."),
    row("failures", "warn", "escalate", READ, holder({"escalate_after_failures": 2}, failures=2)),
    row("duration", "warn", "escalate", READ, holder({"escalate_after_minutes": 1}), 61),
    row("another session's", "block", "calls-spent", cl("status", "--session", "other"), SPENT),
    row("not wrap-up", "block", "calls-spent", cl("log"), SPENT),
    row("observing", "allow", "", READ, SPENT, guard=GuardSettings(mode="observe")),
]


@pytest.mark.parametrize(("given_facts", "decision", "rule"), ROWS)
def test_rules(given_facts, decision, rule):
    verdict = evaluate_pre_tool_use(given_facts)
    assert (verdict.decision, verdict.rules[:1]) == (decision, (rule,) if rule else ())
    assert set(verdict.rules) <= set(LEASE_RULES)
    assert verdict.reason.startswith("ContextGuard: ") == (decision == "block")


@pytest.mark.parametrize(
    ("flag", "read", "write", "spawn"),
    [
        ("long_lived_session", "warn", "warn", "warn"),
        ("high_parallelism", "allow", "allow", "block"),
        ("subagent_heavy", "allow", "allow", "warn"),
        ("checkpoint_stale", "block", "block", "block"),
        ("reload_scope_too_large", "warn", "allow", "allow"),
    ],
)
def test_flags_set_by_hand(flag, read, write, spawn):
    verdicts = (evaluate_pre_tool_use(facts(a, risk_flags=[flag])) for a in (READ, WRITE, SPAWN))
    assert [verdict.decision for verdict in verdicts] == [read, write, spawn]


@pytest.mark.parametrize(
    ("flag", "threshold", "usage", "action"),
    [
        ("long_lived_session", "session_minutes", {}, READ),
        ("long_lived_session", "context_tokens", {"context_tokens": 2}, READ),
        ("high_parallelism", "live_subagents", {"live_subagents": 2}, SPAWN),
        ("subagent_heavy", "total_subagents", {"subagents": 2}, SPAWN),
        ("checkpoint_stale", "unsaved_calls", {"unsaved": 2}, READ),
        ("reload_scope_too_large", "bytes_loaded", {"bytes_loaded": 2}, READ),
    ],
)
def test_a_measured_flag_warns_once_unless_it_is_to_block(flag, threshold, usage, action):
    def judged(lease, most, **more):
        situation = facts(action, lease, 120, risk=RiskSettings(**{threshold: most}, **more))
        return situation, evaluate_pre_tool_use(situation)

    lease = holder(**usage)
    assert judged(lease, 3)[1].decision == "allow"
    first, verdict = judged(lease, 2)
    assert verdict.rules == (flag.replace("_", "-"),)
    told = lease.replace(usage=advance(lease.usage, first, verdict))
    assert judged(told, 2)[1].decision == "allow"
    assert judged(told, 2, block=[flag])[1].decision == "block"


@pytest.mark.parametrize(
    ("mode", "usage", "again", "decision"),
    [
        (True, {}, False, "allow"),
        (True, {"unsaved": 1}, False, "block"),
        (True, {"unsaved": 1}, True, "warn"),
        (True, {"unsaved": 1, "stop_blocks": 1}, False, "warn"),
        (True, {"unsaved": 1, "closed": "ended"}, False, "warn"),
        ("auto", {"unsaved": 1}, False, "warn"),
        (False, {"unsaved": 1}, False, "allow"),
    ],
)
def test_stop(mode, usage, again, decision):
    stop = StopFacts(usage=Usage(**usage), checkpoint_on_stop=mode, already_blocked=again)
    assert evaluate_stop(stop).decision == decision


small = st.integers(0, 6)
entries = st.lists(st.sampled_from(["src/", "src/vendor", "docs/*.md", "infra/"]), max_size=2)
work = st.builds(touching, st.sampled_from(["read", "write"]), st.sampled_from(PATHS))
actions = work | st.sampled_from([SPAWN, WORKFLOW, CHECKPOINT, cl("status"), OWN_CAPSULE])
limits = st.fixed_dictionaries(
    {name: st.none() | small for name in ("minutes", "tool_calls", "subagents", "tokens")}
)
scopes = st.fixed_dictionaries(
    {
        "allowed_paths": entries,
        "forbidden_paths": entries | st.just([".context/"]),
        "allowed_tools": st.sampled_from([[], ["Read"]]),
        "mutation_policy": st.sampled_from(["read_only", "write_allowed"]),
    }
)
usages = st.fixed_dictionaries(
    {
        **dict.fromkeys(("tool_calls", "subagents", "tokens"), small),
        "wrap_up_calls": st.integers(0, 12),
        "halted": st.sampled_from(["", "", "revoked", "denials", "journal-lost"]),
        "closed": st.sampled_from(["", "", "ended"]),
    }
)


@given(st.integers(1, 8), small, st.lists(actions, max_size=19))
def test_exactly_the_budget_runs(calls, subagents, attempts):
    lease, ran = holder({"tool_calls": calls, "subagents": subagents}), []
    for action in [*attempts, *[READ] * calls]:
        situation = facts(action, lease)
        verdict = evaluate_pre_tool_use(situation)
        lease = lease.replace(usage=advance(lease.usage, situation, verdict))
        ran += [action] * (verdict.decision != "block")
    assert sum(a not in (CHECKPOINT, cl("status"), OWN_CAPSULE) for a in ran) == calls
    assert ran.count(SPAWN) <= subagents


@given(limits, scopes, usages, st.lists(st.sampled_from(list(FLAGS))), st.text(max_size=3), small)
def test_wrap_up_is_always_possible(limit, scope, usage, flags, problem, minutes):
    troubles = dict.fromkeys(("policy_problem", "capsule_problem", "usage_problem"), problem)
    lease = holder(limit, scope, **usage)
    situation = facts(CHECKPOINT, lease, minutes * 60, risk_flags=flags, **troubles)
    situation = situation.replace(guard=NEEDS_CAPSULE, issuers=(lease,))
    assert evaluate_pre_tool_use(situation).decision == "allow"
    if usage["wrap_up_calls"] < 10:
        assert evaluate_pre_tool_use(situation.replace(action=OWN_CAPSULE)).decision == "allow"


@given(limits, limits, scopes, entries, usages, actions, small)
def test_a_tighter_lease_never_allows_more(loose, cuts, scope, forbidden, usage, action, minutes):
    tight = {k: min((n for n in (loose[k], cuts[k]) if n is not None), default=None) for k in loose}
    narrow = scope | {
        "allowed_paths": scope["allowed_paths"][:1],
        "forbidden_paths": [*scope["forbidden_paths"], *forbidden],
    }

    def blocks(limit, bounds):
        situation = facts(action, holder(limit, bounds, **usage), minutes * 60)
        return evaluate_pre_tool_use(situation).decision == "block"

    assert blocks(tight, narrow) or not blocks(loose, scope)
    assert blocks(loose, scope | {"mutation_policy": "read_only"}) or not blocks(loose, scope)
