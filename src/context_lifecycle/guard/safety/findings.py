"""Judges one tool call by scope, the four guards, self-protection and the user's own rules."""

from __future__ import annotations

from context_lifecycle.guard.action import Effect
from context_lifecycle.guard.facts import ELSEWHERE
from context_lifecycle.guard.safety.entries import VERBS, Entries, name_matches, quote, show
from context_lifecycle.guard.safety.protection import protection_findings
from context_lifecycle.guard.safety.scope import (
    change_is_out_of_scope,
    is_always_open,
    scope_findings,
)
from context_lifecycle.guard.safety.sensitive import is_sensitive, sensitive_findings
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.secrets import find_secret, secrets_in
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from typing import Any

    from context_lifecycle.guard.action import Action
    from context_lifecycle.guard.facts import Facts, Places


def guard_findings(facts: Facts) -> list[Finding]:
    """Returns the first finding of each rule that fires, blocks before warnings."""
    first: dict[str, Finding] = {}
    for finding in _all_findings(facts):
        first.setdefault(finding.rule, finding)
    if first and facts.guard.exempt:
        from context_lifecycle.guard.catalogue import COVERS, FIXED

        for exempt in set(facts.guard.exempt) - FIXED:
            for rule in COVERS.get(exempt, (exempt,)):
                first.pop(rule, None)
    return sorted(first.values(), key=lambda finding: not finding.blocks)


def _all_findings(facts: Facts) -> Iterator[Finding]:
    """Yields the findings in an order in which no later rule refuses the first block's fix."""
    action, places, guard = facts.action, facts.places, facts.guard
    lift_high = all(scope.mutation_policy == "destructive_allowed" for scope in facts.scopes)
    if action.unreadable:
        fix = "Split it into smaller, plainer calls."
        problem = f"This call cannot be checked: {action.unreadable.rstrip('.')}."
        yield Finding(rule="unreadable-call", problem=problem, fix=fix)
    bounds = list(scope_findings(action.effects, facts.scopes, places, facts.ignored_outputs))
    yield from (finding for finding in bounds if finding.rule == "read-only")
    if guard.dangerous_commands and facts.others_edits:
        yield _others_edits(facts)
    if guard.dangerous_commands and _may_be_dangerous(action, places):
        from context_lifecycle.guard.safety.dangers import danger_findings

        yield from danger_findings(facts, lift_high=lift_high)
    yield from protection_findings(action.effects, places)
    if any(program.hazards or program.argv[0] == "cl" for program in action.programs):
        from context_lifecycle.guard.safety.cl_commands import cl_findings

        yield from cl_findings(action.programs, facts.own_sessions)
    yield from bounds
    if any(scope.sandbox for scope in facts.scopes):
        yield from _fence_findings(facts)
    for repo in facts.foreign_repos:
        problem = f"This writes to {quote(repo)}, a repository that the manifest does not list."
        fix = "Work in the listed repositories, or ask the user to add this one."
        yield Finding(rule="outside-manifest", problem=problem, fix=fix)
    if guard.sensitive_files:
        yield from sensitive_findings(action.effects, places, guard.not_sensitive)
        shown = [e for e in action.remote_effects if e.kind in ("read", "search") and not e.manner]
        yield from sensitive_findings(shown, ELSEWHERE, guard.not_sensitive)
    if guard.secrets and (kind := _new_secret(action)):
        fix = "Read it from an environment variable, or write a placeholder."
        yield Finding(rule="secret", problem=f"This holds what looks like {kind}.", fix=fix)
    urls = [effect.target for effect in action.effects if effect.kind == "fetch"]
    if urls and guard.internal_addresses:
        from context_lifecycle.guard.safety.addresses import address_findings

        yield from address_findings(urls, guard.allowed_hosts)
    if guard.command_rules or guard.path_rules:
        yield from _own_findings(facts, lift_high=lift_high)
    if guard.unknown_commands == "block":
        for effect in action.effects:
            if effect.kind == "unknown" and effect.manner != "routine":
                yield Finding(
                    rule="unknown-command",
                    problem=f"The effects of {quote(effect.target)} are unknown, "
                    "and this project blocks such programs.",
                    fix="Use the file tools or common commands, or ask the user to run it.",
                )


def _others_edits(facts: Facts) -> Finding:
    first, *more = facts.others_edits
    files = show(first, facts.places) + (f" and {len(more)} more" if more else "")
    return Finding(
        rule="others-edits",
        problem=f"This takes away another live session's uncommitted edits: {files}.",
        fix="Name only your own files, as in `git stash push -- PATH`. "
        "The user can give each agent a checkout of its own with `cl run --worktree NAME`.",
    )


def _may_be_dangerous(action: Action, places: Places) -> bool:
    """Spares most calls the loading of the dangerous-command guard."""
    changes = any(
        e.kind == "delete" or (e.kind == "write" and not is_under(e.target, places.checkout))
        for e in action.effects
    )
    return changes or bool(action.remote_effects) or any(one.hazards for one in action.programs)


def _new_secret(action: Action) -> str | None:
    """Searching for a leaked secret, or removing it, does not spread it."""
    if action.new_text and (kind := find_secret(action.new_text)):
        return kind
    if not action.command or not find_secret(action.command):
        return None
    from collections import Counter

    left = Counter(secrets_in(action.command)) - Counter(secrets_in("\n".join(action.sought)))
    return next((kind for kind, _ in left), None)


def _fence_findings(facts: Facts) -> Iterator[Finding]:
    """Refuses what would stop half-way at the sandbox, and a file tool that would pass it."""
    if any(
        p.argv[:2] == ("cl", "run") and p.argv[2:] != ("--help",) for p in facts.action.programs
    ):
        yield Finding(
            rule="nested-run",
            problem="`cl run` cannot work inside the sandbox, where it could keep no records.",
            fix="Use a subagent, or leave the handoff for the user to run.",
        )
    for path, access in facts.closed_paths:
        if not is_always_open(Effect(kind="write", target=path), facts.places):
            why = "keeps read-only" if access == "read" else "hides, or which holds what it hides"
            yield Finding(
                rule="outside-sandbox",
                problem=f"This reaches {show(path, facts.places)}, which the sandbox {why}.",
                fix="Keep to the project and the temp folder, or record the need with "
                "`cl checkpoint --blocker`.",
            )
    if path := next((path for path in facts.git_changes if _is_fenced(path, facts)), ""):
        yield Finding(
            rule="git-crosses-fence",
            problem=f"Git would have to change {show(path, facts.places)}, which the sandbox keeps "
            "read-only, and would stop half-way.",
            fix="Name only paths in scope, as in `git stash push -- PATH`, or record the need with "
            "`cl checkpoint --blocker`.",
        )


def _is_fenced(path: str, facts: Facts) -> bool:
    places, guard = facts.places, facts.guard
    return (
        is_under(path, f"{places.checkout}/.context")
        or change_is_out_of_scope(path, facts.scopes, places)
        or any(protection_findings([Effect(kind="write", target=path)], places))
        or (guard.sensitive_files and is_sensitive(path, places, guard.not_sensitive))
    )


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


def _own_findings(facts: Facts, *, lift_high: bool) -> Iterator[Finding]:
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
