"""Running the gate and the validation, and counting their tests."""

from __future__ import annotations

import contextlib
import glob
import os
import select
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from context_lifecycle.config import trust
from context_lifecycle.config.paths import RunPaths
from context_lifecycle.errors import LockTimeout, Refused
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.io import git
from context_lifecycle.io.commands import Outcome
from context_lifecycle.io.files import Lock
from context_lifecycle.io.process_tree import ProcessTree, Streams
from context_lifecycle.lifecycle import completion
from context_lifecycle.lifecycle.completion import Check
from context_lifecycle.models.checkpoint import Validation
from context_lifecycle.models.run import Checked, CheckPlace, Counts, RunRecord
from context_lifecycle.run.endings import end_if_signalled
from context_lifecycle.run.output import Output, tell
from context_lifecycle.sandbox.commands import confined
from context_lifecycle.session.runs import save_run
from context_lifecycle.session.state import Session
from context_lifecycle.testing.collecting import Collector
from context_lifecycle.testing.tally import Tally
from context_lifecycle.text import one_line, timestamp
from context_lifecycle.views.live import live_lines
from context_lifecycle.workspace.copy import WorkingCopy

_POLL_SECONDS = 0.05
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class CheckResult:
    outcome: Outcome
    tally: Tally | None
    saved: Validation  # as a checkpoint keeps it

    @property
    def passed(self) -> bool:
        return self.outcome.passed

    @property
    def timed_out(self) -> bool:
        return self.outcome.exit_code is None

    @property
    def failures(self) -> Sequence[str]:
        return self.tally.failures if self.tally else ()


class CheckResults(NamedTuple):
    """How both checks came out on the same files. None: there is none, or it did not run."""

    gate: CheckResult | None
    validation: CheckResult | None = None

    @property
    def by_name(self) -> dict[str, CheckResult]:
        return {name: result for name, result in self._asdict().items() if result}

    @property
    def checked(self) -> Checked:
        """Gives them as a record keeps them."""
        tallies = (result.tally for result in self.by_name.values() if result.tally)
        checked = Checked(tests=counts_of(next(tallies, None)))
        for name, result in self.by_name.items():
            setattr(checked, name, "passed" if result.passed else "failed")
            setattr(checked, f"{name}_output", result.saved.output)
        return checked


class Checker:
    """Runs a run's checks in its session's sandbox. Raises RunEnded when a signal arrives."""

    def __init__(
        self,
        record: RunRecord,
        commands: Mapping[str, str],
        copy: WorkingCopy | None,
        screen: Output | None = None,
    ) -> None:
        """`commands` has the `gate` and the `validation`, which the record holds only redacted."""
        self._record, self._copy, self.checks = record, copy, dict[str, Check]()
        for name, command in commands.items():
            if command:
                place = record.check_places.get(name) or CheckPlace()
                folder = os.path.normpath(os.path.join(record.root, place.folder))
                self.checks[name] = Check(command, folder, place.seconds)
        self._screen = screen or Output(is_live=True, outlives_readers=False)
        self.env = copy.environment(os.environ) if copy else dict(os.environ)

    @classmethod
    def of_record(cls, record: RunRecord, copy: WorkingCopy | None) -> Checker:
        """Makes the checker of a run that has ended."""
        commands = {"gate": record.gate_command, "validation": record.validation_command}
        for name, command in commands.items():
            if command and not trust.approver(record.anchor, command):
                problem = f"The run's {name} is not trusted here: {one_line(command)}"
                raise Refused(
                    problem, "it may have held a secret. Run it yourself, then use --force."
                )
        return cls(record, commands, copy)

    def run(self, name: str, session: Session, *, is_journalled: bool = True) -> CheckResult | None:
        """Gives None if the run has no such check."""
        if not (check := self.checks.get(name)):
            return None
        _drop_stale_bytecode(self._record.root)
        instrument = self._record.baseline.is_instrumented
        with Collector(check.folder, self.env, instrument) as collector:
            env, argv = self.env | collector.variables, ["/bin/sh", "-c", check.command]
            call = confined(session.read(), argv, check.folder, env)
            with self._copy.checking() if self._copy else contextlib.nullcontext():
                outcome = self.execute(f"the {name}", check, call, collector)
        result = CheckResult(
            outcome, collector.tally(), completion.as_saved(session, check, outcome)
        )
        how, _, output = result.saved.output.partition("\n")
        last_line = one_line(output.rpartition("\n")[2])
        tell(f"The {name} {'passed.' if result.passed else f'{how} {last_line}'.strip()}")
        if is_journalled:
            with session:
                completion.journal_result(session, name, result.saved)
        return result

    def set_up(self, command: str, seconds: float) -> None:
        """Runs `worktree_setup` in a new working copy, outside the sandbox."""
        tell(f"Setting it up: {one_line(command)}")
        call = Invocation(["/bin/sh", "-c", command], self.env)
        outcome = self.execute("the set-up", Check(command, self._record.root, seconds), call)
        if not outcome.passed:
            raise Refused(f"`worktree_setup` {outcome.describe(1_000)}", "mend it, and try again.")

    def execute(
        self, what: str, check: Check, call: Invocation, collector: Collector | None = None
    ) -> Outcome:
        """Runs one command in the check's folder, under its time limit, and shows that it does."""
        collector = collector or Collector(check.folder, call.env, instrument=False)
        with self._in_turn(f"Running {what}: {one_line(check.command, 80)}") as tick:
            try:
                code = _stream(call, check, collector, tick)
            except OSError as error:  # the agent may have removed the folder
                return Outcome(126, f"{check.folder}: {error.strerror}", check.seconds)
        end_if_signalled()
        return Outcome(code, collector.excerpt(), check.seconds)

    @contextlib.contextmanager
    def _in_turn(self, doing: str) -> Iterator[Callable[[], None]]:
        """The checks of one repository run one at a time, since they share ports and databases."""
        record = self._record
        lock = Lock(RunPaths(record.anchor, record.name).checks_lock, seconds=_POLL_SECONDS)
        with contextlib.ExitStack() as stack:
            tick = stack.enter_context(self._screen.showing(lambda: live_lines(record)))
            stack.callback(self._note, "")
            while True:
                end_if_signalled()
                with contextlib.suppress(LockTimeout):
                    stack.enter_context(lock)
                    break
                self._note("Waiting for another run's checks.")
                tick()
            self._note(doing)
            yield tick

    def _note(self, doing: str) -> None:
        record = self._record
        if record.ended is None and record.detail != doing:
            record.detail, record.doing_since = doing, doing and timestamp(time.time())
            save_run(record)


def _drop_stale_bytecode(root: str) -> None:
    """Python goes by size and whole seconds, so it would miss a quick edit or undo of one word."""
    listing = git.ask_git(root, "ls-files", "-z", "-co", "--exclude-standard", "*.py") or ""
    for folder in {f"{root}/{os.path.dirname(name)}" for name in listing.split("\0")}:
        for name in glob.glob("*.pyc", root_dir=f"{folder}/__pycache__"):
            cached, source = f"{folder}/__pycache__/{name}", f"{folder}/{name.split('.')[0]}.py"
            with contextlib.suppress(OSError):
                if os.stat(cached).st_mtime <= os.stat(source).st_ctime:
                    os.unlink(cached)


def _stream(
    call: Invocation, check: Check, collector: Collector, tick: Callable[[], None]
) -> int | None:
    """Gives the exit code, or None at the time limit. Nothing that it started outlives it."""
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as output, open(writing, "wb") as given:
        streams = Streams(subprocess.DEVNULL, given, given)
        tree = ProcessTree(call.argv, call.env, streams, check.folder)

        def read(seconds: float) -> bool:
            if is_ready := bool(select.select([output], [], [], seconds)[0]):
                collector.feed(output.read(_CHUNK_BYTES))
            return is_ready

        give_up_at = time.monotonic() + check.seconds
        try:
            while (code := tree.poll()) is None and time.monotonic() < give_up_at:
                end_if_signalled()
                tick()
                collector.poll()
                look_at = time.monotonic() + _POLL_SECONDS
                while (left := look_at - time.monotonic()) > 0:
                    read(left)
        finally:
            tree.end()
        while read(0):
            pass
    return code


def counts_of(tally: Tally | None) -> Counts | None:
    if not tally:
        return None
    return Counts(passed=tally.passed, failed=tally.failed, skipped=tally.skipped)
