"""An agent's `--done`, from the end of its cycle until the checks have borne it out."""

from __future__ import annotations

from context_lifecycle.lifecycle import completion, latest
from context_lifecycle.models.checkpoint import Validation
from context_lifecycle.run.cycle import Cycle


class DoneClaim:
    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle
        self._saved = saved = latest.latest_checkpoint(cycle.session.read())
        self.stands = bool(saved and saved.done)
        self.is_open = self.stands or completion.awaits_validation(cycle.events)
        # As the agent's own command found it, if that could run.
        self.validation = saved.validation if saved and saved.done else None

    def settle(self, result: Validation) -> None:
        """The first result that it is given decides it."""
        if self.is_open and self._saved:
            completion.settle_claim(self._cycle.session, self._saved, result)
            self.is_open, self.stands = False, result.passed
            self._cycle.claim_failed = not result.passed
