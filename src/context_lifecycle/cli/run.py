"""`cl run`."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections.abc import Callable
from typing import Annotated, Any

import typer

from context_lifecycle.cli.lease_options import with_lease
from context_lifecycle.cli.output import note
from context_lifecycle.errors import EXIT_LEASE_RAN_OUT, EXIT_RUN_REFUSED, CLError, UsageError
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.claude import launch as claude
from context_lifecycle.hosts.codex import launch as codex
from context_lifecycle.hosts.command_line import Program, recognise, refuse_flags
from context_lifecycle.io.process_tree import hold_signals
from context_lifecycle.lease.cautions import cautions
from context_lifecycle.lease.requests import LeaseRequest
from context_lifecycle.run.cycle import Launch, run_cycle
from context_lifecycle.run.hookless import check_hookless
from context_lifecycle.run.loop import replayable_input, run_loop
from context_lifecycle.run.target import Target, choose

CONTEXT_SETTINGS = {"allow_interspersed_args": False}  # what follows the program is its own
# A client is told that its lease has ended and needs a response or two to save; others are not.
CLIENT_GRACE_SECONDS, PROCESS_GRACE_SECONDS = 60.0, 5.0
_CLIENTS: dict[str, tuple[type[claude.ClaudeLaunch | codex.CodexLaunch], tuple[str, ...]]] = {
    "claude": (claude.ClaudeLaunch, claude.CONTINUES_CONTEXT),
    "codex": (codex.CodexLaunch, codex.CONTINUES_CONTEXT),
}
_GRACE_HELP = (
    "How long it may run on after the lease ends. "
    f"Default: {CLIENT_GRACE_SECONDS:g} for claude and codex, else {PROCESS_GRACE_SECONDS:g}."
)


def _tell(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not cost the checkpoint
        note(f"cl: {text}")


def _with_own_exit_code(function: Callable[..., None]) -> Callable[..., None]:
    """Any other code could be taken for the program's."""

    @functools.wraps(function)
    def refusing(**given: Any) -> None:
        try:
            function(**given)
        except (CLError, OSError) as error:
            _tell(str(error))
            raise typer.Exit(EXIT_RUN_REFUSED) from None

    return refusing


@_with_own_exit_code
@with_lease
def command(
    lease: LeaseRequest,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND", help="{brief} in it becomes the brief's path."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue unfinished work under a fresh lease.")
    ] = False,
    handoff: Annotated[
        str | None, typer.Option(metavar="ID", help="Work on this handoff; an id or a file.")
    ] = None,
    cycles: Annotated[
        int | None, typer.Option(metavar="N", help="Relaunch until done, at most N times in all.")
    ] = None,
    grace: Annotated[float | None, typer.Option(metavar="SECONDS", help=_GRACE_HELP)] = None,
) -> None:
    """Run any process under a lease: `cl run --minutes 30 -- claude`.

    Exits with the process's code, 124 when the lease ran out, or 125 when `cl` refused.
    """
    if cycles is not None and cycles < 1:
        raise UsageError(f"--cycles {cycles} makes no sense.", "give 1 or more.")
    if grace is not None and not 0 <= grace < math.inf:
        raise UsageError(f"--grace {grace:g} makes no sense.", "give 0 or more seconds.")
    program, loops = recognise(words or (), os.environ), (cycles or 1) > 1
    target = choose(lease, resume=resume, handoff=handoff, loops=loops)
    launch = _prepare(program, target, grace, loops=loops)
    with replayable_input() if loops else contextlib.nullcontext() as stdin:
        hold_signals()
        session = target.open(_tell)
        for caution in cautions(session.read()):
            _tell(caution)
        if cycles:
            raise typer.Exit(run_loop(launch, session, cycles, stdin))
    cycle = run_cycle(launch, session)
    if not cycle.is_done and (cycle.code == EXIT_LEASE_RAN_OUT or cycle.exit.interrupt):
        _tell("`cl run --resume -- COMMAND` continues the work.")
    raise typer.Exit(cycle.code)


def _prepare(program: Program, target: Target, grace: float | None, *, loops: bool) -> Launch:
    if not program.runtime:
        if remark := check_hookless(program.name, target):
            _tell(remark)
        seconds = PROCESS_GRACE_SECONDS if grace is None else grace
        return Launch(program, lambda _: [*program.head, *program.args], seconds, _tell)
    prepare, continuing = _CLIENTS[program.runtime]
    if loops:
        harm = "keeps the old context, and each cycle needs a fresh one"
        refuse_flags(program, dict.fromkeys(continuing, harm))
    wiring.require_runnable_hook()
    seconds = CLIENT_GRACE_SECONDS if grace is None else grace
    return Launch(program, prepare(program, target.anchor).argv, seconds, _tell)
