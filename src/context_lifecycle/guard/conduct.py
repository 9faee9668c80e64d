"""Warnings about the parts of the working protocol that can be observed."""

from __future__ import annotations

import re

from context_lifecycle.guard.verdict import Finding
from context_lifecycle.text import count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.facts import Conduct, Facts

PROTOCOL = """\
- State your assumptions before you act on them, and mark whatever you have not verified.
- Report only commands that you ran, with their real results. Reading code is not testing it.
- Change what the task needs and nothing else. Stay in the role that you were given.
- When you delegate, name the files, the inputs and the output that you expect back.
- Before you call something done, try its boundaries, run it twice, and run it concurrently.
- Keep interfaces narrow: expose the least that does the job.
- Write as a tool does: findings and next steps, with no feelings, flattery or persona."""

_NAMES_A_FILE = (
    r"\w(?<!\band)/|\w\w\.[A-Za-z]\w{0,7}\b|\w\.[A-Za-z]\w{0,7}\b(?!\.)"
    r"|\b(?:README|Makefile|Dockerfile|LICENSE)\b"
)
_NAMES_A_DELIVERABLE = (
    r"(?i)\b(?:return|report|reply|respond|answer|deliver|output|produce|lists?\b|summar|tell me"
    r"|give me|write|hand back)"
)
_ENCRYPTED = r"[A-Za-z0-9_+/=-]{60,}"  # Codex may hide a subagent's task from hooks
_PROMPT_CHARACTERS = 20_000


def conduct_findings(facts: Facts, conduct: Conduct) -> list[Finding]:
    action, findings = facts.action, []
    told = facts.subagent.told if facts.subagent else facts.lease.usage.told
    if 0 < conduct.max_files < conduct.files_edited and "edit-spread" not in told:
        findings.append(
            Finding(
                rule="edit-spread",
                problem=f"Edits have spread to {conduct.files_edited} files.",
                fix="Check that the task needs each of them.",
                blocks=False,
                once="edit-spread",
            )
        )
    prompt = action.prompt[:_PROMPT_CHARACTERS]
    if (
        prompt
        and not re.fullmatch(_ENCRYPTED, prompt)
        and not re.search(_NAMES_A_FILE, prompt)
        and not re.search(_NAMES_A_DELIVERABLE, prompt)
    ):
        findings.append(
            Finding(
                rule="vague-delegation",
                problem="This delegation names no file and no deliverable.",
                fix="Say which files to work on and what to hand back.",
                blocks=False,
            )
        )
    if 0 < conduct.max_repeats <= conduct.times_failed + 1 and conduct.times_failed:
        findings.append(
            Finding(
                rule="repeated-failure",
                problem=f"This call has failed {count(conduct.times_failed, 'time')}, "
                "with no edit since.",
                fix="Change the approach, or checkpoint what blocks you.",
                blocks=False,
            )
        )
    return findings
