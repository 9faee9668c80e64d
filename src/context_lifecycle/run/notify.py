"""`--notify`."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass

from context_lifecycle.io.commands import run_limited
from context_lifecycle.models.run import RunRecord
from context_lifecycle.text import one_line

_SECONDS = 30.0


@dataclass(frozen=True)
class Notifier:
    command: str
    folder: str  # where the person started the run, and not a worktree that the agent has edited
    tell: Callable[[str], None]

    def send(self, run: RunRecord) -> None:
        """Whatever goes wrong is told, and harms nothing."""
        if not self.command.strip():
            return
        state = run.ended or "waiting"
        variables = {"CL_RUN_STATE": state, "CL_RUN_MESSAGE": one_line(f"{state}: {run.detail}")}
        try:
            given = json.dumps(run.as_json()) + "\n"
            outcome = run_limited(self.command, self.folder, _SECONDS, given, variables)
        except OSError as error:
            self.tell(f"The --notify command could not be started: {error.strerror}.")
            return
        if not outcome.passed:
            self.tell(f"The --notify command {outcome.describe(300)}")
