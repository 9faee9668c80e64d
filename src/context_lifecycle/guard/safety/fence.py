"""What cannot work under the sandbox, and is better refused than left half done."""

from __future__ import annotations

from context_lifecycle.guard.action import Effect
from context_lifecycle.guard.safety.entries import is_under
from context_lifecycle.guard.safety.protection import protection_findings
from context_lifecycle.guard.safety.quoting import show
from context_lifecycle.guard.safety.scope import change_is_out_of_scope
from context_lifecycle.guard.safety.sensitive import is_sensitive
from context_lifecycle.guard.verdict import Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from context_lifecycle.guard.facts import Facts


def fence_findings(facts: Facts) -> Iterator[Finding]:
    if any(
        p.argv[:2] == ("cl", "run") and p.argv[2:] != ("--help",) for p in facts.action.programs
    ):
        yield Finding(
            rule="nested-run",
            problem="`cl run` cannot work inside the sandbox, where it could keep no records.",
            fix="Use a subagent, or leave the handoff for the user to run.",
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
