"""The command and path rules that users write in `config.yaml`."""

from __future__ import annotations

from context_lifecycle.guard.safety.entries import Entries, name_matches
from context_lifecycle.guard.safety.quoting import VERBS, quote, show
from context_lifecycle.guard.verdict import Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from typing import Any

    from context_lifecycle.guard.facts import Facts


def _has(args: Sequence[str], word: str) -> bool:
    """`-f` is found in `-rf`, and `--force` in `--force=yes`."""
    if any(name_matches(arg, word) or arg.startswith(word + "=") for arg in args):
        return True
    bundled = "".join(arg[1:] for arg in args if arg[:1] == "-" and arg[1:].isalpha())
    return (
        word[:1] == "-" and word[1:].isalpha() and len(word) < 5 and set(word[1:]) <= set(bundled)
    )


def _command_problem(rule: Mapping[str, Any], facts: Facts) -> str:
    words = rule["command"].split()
    if any(mark in rule["command"] for mark in "\"'\\"):
        import shlex

        words = shlex.split(rule["command"])
    for program in facts.action.programs:
        for argv in (*program.wrappers, program.argv):
            named = name_matches(argv[0], words[0].rpartition("/")[2].lower())
            if named and all(_has(argv[1:], word) for word in words[1:]):
                return f"This project has a rule against {quote(rule['command'])}."
    return ""


def _path_problem(rule: Mapping[str, Any], facts: Facts) -> str:
    entries = Entries(rule["path"], facts.places, denies=True)
    kinds = ("write", "delete") if rule["access"] == "write" else tuple(VERBS)
    for effect in facts.action.effects:
        if effect.kind in kinds and not effect.swept_from:
            for path in filter(None, (effect.target, effect.named, *(effect.inside or ()))):
                if entries.covering(path):
                    does = f"{VERBS[effect.kind]} {show(path, facts.places)}"
                    return f"This {does}, against a rule of this project."
    return ""


def own_findings(facts: Facts, *, lift_high: bool) -> Iterator[Finding]:
    guard = facts.guard
    for rules, judge in (
        (guard.command_rules, _command_problem),
        (guard.path_rules, _path_problem),
    ):
        for rule in rules:
            if not (lift_high and rule["level"] == "high") and (problem := judge(rule, facts)):
                fix = rule["message"] or "Work without it, or ask the user."
                yield Finding(
                    rule=rule["id"], problem=problem, fix=fix, blocks=rule["level"] != "warn"
                )
