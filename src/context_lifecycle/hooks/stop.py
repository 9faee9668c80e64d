"""May the agent end its turn?"""

from __future__ import annotations

from context_lifecycle.hooks.verdict import Finding, Verdict
from context_lifecycle.hooks.wrap_up import CHECKPOINT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hooks.facts import StopFacts


def evaluate_stop(facts: StopFacts) -> Verdict:
    """Block once to ask for a checkpoint. A warning means that `cl` should write one itself."""
    usage = facts.usage
    if not usage.unsaved or facts.checkpoint_on_stop is False:
        return Verdict()
    unsaved = Finding(
        rule="unsaved-work",
        problem="There is work since the last checkpoint.",
        fix=f"Run {CHECKPOINT} (add `--done` if the task is finished), then stop.",
    )
    asked = facts.already_blocked or usage.stop_blocks or usage.closed
    asks = facts.checkpoint_on_stop is True and not asked
    if asks and facts.guard.mode != "observe":
        return Verdict(findings=(unsaved,))
    saving = unsaved.replace(fix="An automatic checkpoint covers it.", blocks=False)
    return Verdict(findings=(saving,), would_block=(unsaved,) if asks else ())
