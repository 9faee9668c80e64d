"""May the agent end its turn?"""

from __future__ import annotations

from context_lifecycle.guard.verdict import WARNING_PREFIX, Finding, Verdict
from context_lifecycle.guard.wrap_up import CHECKPOINT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.facts import StopFacts

_UNSAVED = Finding(
    rule="unsaved-work",
    problem="There is work since the last checkpoint.",
    fix=f"Run {CHECKPOINT} (add `--done` if the task is finished), then stop.",
)
_SAVING = _UNSAVED.replace(fix="An automatic checkpoint covers it.", blocks=False)


def evaluate_stop(facts: StopFacts) -> Verdict:
    """Block at most once in a turn. A warning means that `cl` should write a checkpoint itself."""
    usage = facts.usage
    is_unsaved = usage.unsaved and facts.checkpoint_on_stop is not False
    problems = (complaint.removeprefix(WARNING_PREFIX) for complaint in facts.complaints)
    blocks = [Finding(rule="last-checks", problem=problem) for problem in problems]
    if is_unsaved and facts.checkpoint_on_stop is True and not usage.stop_blocks:
        blocks.append(_UNSAVED)
    if facts.already_blocked or usage.closed:
        blocks = []
    if blocks and facts.guard.mode != "observe":
        return Verdict(findings=tuple(blocks))
    return Verdict(findings=(_SAVING,) if is_unsaved else (), would_block=tuple(blocks))
