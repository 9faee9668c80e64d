"""Running the gate and the validation."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from collections.abc import Callable

from context_lifecycle.errors import Refused
from context_lifecycle.io.commands import Outcome
from context_lifecycle.io.process_tree import ProcessTree, Streams
from context_lifecycle.io.signals import pending_stop
from context_lifecycle.lifecycle import completion
from context_lifecycle.lifecycle.completion import Check
from context_lifecycle.models.checkpoint import Validation
from context_lifecycle.models.run import Checked, Result
from context_lifecycle.run.live_lines import duration
from context_lifecycle.run.plan import Plan
from context_lifecycle.run.screen import Screen, tell
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line

_POLL_SECONDS = 0.05


class Checker:
    """Each check gives None when there is no such check, or the run was interrupted."""

    def __init__(self, plan: Plan, screen: Screen) -> None:
        self._plan, self._screen = plan, screen
        # A single run leaves a validation that is only in its terms until there is a claim.
        self.validates_every_cycle = plan.is_loop or bool(plan.options.validation_command.strip())

    def gate(self, session: Session) -> Validation | None:
        result = self._run("gate", self._plan.gate, session)
        return _journalled(session, "gate", result)

    def validate(self, session: Session) -> Validation | None:
        result = self.test_claim(session) if self.validates_every_cycle else None
        return _journalled(session, "validation", result)

    def test_claim(self, session: Session) -> Validation | None:
        """The caller settles the claim, which journals the result."""
        return self._run("validation", self.validation(session), session)

    def validation(self, session: Session) -> Check | None:
        check = self._plan.validation or completion.validation_of(session.read())
        try:
            return check if check and completion.require_approval(session, check) else None
        except Refused:
            return None  # the person heard of it when the session opened

    def _run(self, name: str, check: Check | None, session: Session) -> Validation | None:
        if check is None:
            return None
        began, shown = time.monotonic(), one_line(check.command, 80)

        def lines() -> list[str]:
            return [f"Running the {name}, for {duration(time.monotonic() - began)}: {shown}"]

        with self._screen.showing(lines) as tick:
            outcome = run_shell(check.confined(session.read()), tick)
        if outcome is None:
            return None
        result = completion.as_saved(session, check, outcome)
        how, _, output = result.output.partition("\n")
        last_line = one_line(output.rpartition("\n")[2])
        tell(f"The {name} {'passed.' if result.passed else f'{how} {last_line}'.strip()}")
        return result


def _journalled(session: Session, event: str, result: Validation | None) -> Validation | None:
    if result:
        with session:
            completion.journal_result(session, event, result)
    return result


def checked(gate: Validation | None, validation: Validation | None) -> Checked:
    def word(result: Validation | None) -> Result | None:
        return ("passed" if result.passed else "failed") if result else None

    return Checked(
        gate=word(gate),
        gate_output=gate.output if gate else "",
        validation=word(validation),
        validation_output=validation.output if validation else "",
    )


def run_shell(check: Check, tick: Callable[[], None] = lambda: None) -> Outcome | None:
    """None if the run was interrupted. Nothing that the command started outlives it."""
    if pending_stop():
        return None
    with tempfile.TemporaryFile() as output:
        streams = Streams(subprocess.DEVNULL, output, output)
        try:
            tree = ProcessTree(["/bin/sh", "-c", check.command], os.environ, streams, check.folder)
        except OSError as error:  # the agent may have removed the folder
            return Outcome(126, f"{check.folder}: {error.strerror}", check.seconds)
        give_up_at = time.monotonic() + check.seconds
        while (code := tree.poll()) is None and time.monotonic() < give_up_at:
            if pending_stop():
                break
            tick()
            time.sleep(_POLL_SECONDS)
        tree.end()
        return None if pending_stop() else Outcome.read(code, output, check.seconds)
