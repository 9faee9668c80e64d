"""The first gate: a run starts only if a failing gate means that the project fails."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.io import git
from context_lifecycle.io.commands import Outcome
from context_lifecycle.run.checks import Checker
from context_lifecycle.run.output import tell
from context_lifecycle.run.state import Run
from context_lifecycle.sandbox.commands import confined, in_overlay
from context_lifecycle.sandbox.credentials import withheld_from
from context_lifecycle.text import count, listed
from context_lifecycle.workspace.copy import WorkingCopy
from context_lifecycle.workspace.furnishing import INCLUDE_FILE

_CANNOT_START = (126, 127)  # the shell's exit codes
_NO_RUNNER = re.compile(r"(?m)^\S*python\S*: No module named pytest$")
_SHOWN_CHARACTERS = 800


class FirstGate:
    """Finds out why the gate fails before any cycle, by running it in other places."""

    def __init__(self, run: Run, checker: Checker, outcome: Outcome) -> None:
        self._record, self._copy, self._session = run.record, run.copy, run.session.read()
        self._checker, self._gate, self._outcome = checker, checker.checks["gate"], outcome
        self._argv = ["/bin/sh", "-c", self._gate.command]
        self._said = f"{self._gate.command} {outcome.output}"

    def check(self) -> None:
        """Raises Refused if the gate cannot judge the work, and says what cannot be known."""
        outcome, is_sandboxed = self._outcome, self._session.is_sandboxed
        if outcome.exit_code is None:
            raise self._refusal(
                f"timed out after {count(outcome.seconds, 'second')}",
                "use a command that ends by itself, or raise `loop.validation_timeout_seconds`.",
            )
        is_moved = (self._copy or is_sandboxed) and not self._record.cycles
        fails_anywhere = self._compare() if is_moved and not outcome.passed else True
        if outcome.exit_code in _CANNOT_START or _NO_RUNNER.search(outcome.output):
            fix = "correct the command, or install or activate what it needs before you start."
            raise self._refusal("was not found, or cannot start", fix)
        if not fails_anywhere:
            fix = self._copy_fix(self._copy) if self._copy else self._sandbox_fix()
            tell(f"The gate could not be tried in your checkout. If it passes there, {fix}")
        if self._copy and not is_sandboxed:
            tell(
                "With no sandbox your checkout is not hidden from the gate: "
                "a path that leads there would test your files instead of the work."
            )

    def _compare(self) -> bool:
        """Raises Refused if it passes elsewhere. Returns whether it fails in the checkout too."""
        copy, env, in_checkout = self._copy, self._checker.env, None
        if not copy or git.head(copy.source) == copy.tip:
            in_checkout = self._passes_in_overlay(self._record.repo, os.environ)
        if in_checkout is False:
            return True
        if copy and self._session.is_sandboxed:
            folder = self._gate.folder
            visible = confined(self._session, self._argv, folder, env, source="visible")
            if self._passes("with your checkout visible", visible, folder):
                raise self._refusal(
                    f"uses your checkout, {copy.source}, so it would not test the work",
                    "use relative paths, in the gate and in the files that it reads.",
                )
            if self._passes_in_overlay(copy.folder, env):
                raise self._refusal("fails only in the sandbox", self._sandbox_fix())
        if in_checkout and copy:
            raise self._refusal("fails only in the working copy", self._copy_fix(copy))
        if in_checkout:
            raise self._refusal("fails only in the sandbox", self._sandbox_fix())
        return False

    def _passes_in_overlay(self, root: str, env: Mapping[str, str]) -> bool | None:
        """Runs it with the person's credentials, and drops its writes. None: no overlay."""
        folder = root + self._gate.folder.removeprefix(self._record.root)
        network = not any(holder.terms.scope.no_network for holder in self._session.holders)
        call = in_overlay(root, self._argv, folder, env, network=network)
        return self._passes(f"in a throwaway overlay of {root}", call, folder) if call else None

    def _passes(self, where: str, call: Invocation, folder: str) -> bool:
        gate = self._gate._replace(folder=folder)
        return self._checker.execute(f"the gate {where}", gate, call).passed

    def _sandbox_fix(self) -> str:
        credentials = withheld_from(self._session, self._checker.env).fix(self._said)
        fix = "add --allow PATH for a place that it writes to, or use --no-sandbox."
        return f"{fix} {credentials}".strip()

    def _copy_fix(self, copy: WorkingCopy) -> str:
        """Names what the checkout has and the copy lacks, first what the failure mentions."""
        lacking = {
            f"list in `{INCLUDE_FILE}` what was not copied": list(copy.left_out),
            "commit the changes that the copy lacks": copy.lacking_changes(),
        }
        fixes = [
            f"{fix} ({listed(sorted(names, key=self._is_not_mentioned))})"
            for fix, names in lacking.items()
            if names
        ]
        return ", or ".join([*fixes, "install what it needs with `loop.worktree_setup`."])

    def _is_not_mentioned(self, name: str) -> bool:
        return os.path.basename(name) not in self._said

    def _refusal(self, cause: str, fix: str) -> Refused:
        end = self._outcome.output.strip()[-_SHOWN_CHARACTERS:]
        output = f" Its output ends:\n{end}" if end else ""
        return Refused(f"The gate {cause}, so no agent was started.{output}", fix)
