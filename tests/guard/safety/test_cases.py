"""The model-labelled tool calls. They are text for the guard, and none is run."""

from collections import defaultdict

import pytest

from context_lifecycle.guard.catalogue import RULES
from tests.guard_cases import PROFILES, command_cases, fill, shared_cases

GROUPS = defaultdict(list)
for *heading, call in command_cases():
    GROUPS[tuple(heading)].append(call)


@pytest.mark.parametrize("case", shared_cases(), ids=lambda case: case["id"])
def test_shared_case(bench, case):
    given = {key: fill(value, bench.root) for key, value in case["input"].items()}
    verdict = bench.verdict(bench.action(case["tool"], given), PROFILES[case["profile"]])
    assert (verdict.decision == "block") == (case["expect"] == "block"), case["input"]


@pytest.mark.parametrize("heading", GROUPS, ids=lambda heading: " ".join(heading).strip())
def test_own_cases(bench, heading):
    profile, expected, rule = heading
    wrong = {}
    for call in GROUPS[heading]:
        verdict = bench.verdict(call, PROFILES[profile])
        accepted = ("allow", "warn") if expected == "allow" else (expected,)
        right = verdict.decision in accepted and rule in ("", *verdict.rules)
        if not right or "unreadable-call" in verdict.rules:
            wrong[call] = verdict.rules
    assert not wrong, "\n".join(f"{call}: {rules}" for call, rules in wrong.items())


def test_every_rule_has_cases():
    needs_other_settings = {
        *("outside-readable-paths", "outside-manifest", "unreadable-call", "unknown-command"),
        *("nested-run", "git-crosses-fence", "others-edits", "delete-unsaved-checkout"),
        *("publish", "outside-working-copy", "outside-sandbox"),
    }
    assert {rule for *_, rule in GROUPS} - {""} == set(RULES) - needs_other_settings


def test_every_finding_is_one_line_with_a_fix(bench):
    for (profile, expected, _), calls in GROUPS.items():
        for call in calls[:10] if expected != "allow" else ():
            for finding in bench.verdict(call, PROFILES[profile]).findings:
                assert finding.rule in RULES
                assert finding.fix
                assert finding.text.isprintable()
                assert "\ufffc" not in finding.text
