"""`cl watch`."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

import typer

from context_lifecycle.cli.current import current_paths
from context_lifecycle.cli.output import JsonFlag, emit_json, note, say
from context_lifecycle.config.documents import load_config
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import SessionPaths, context_dir
from context_lifecycle.errors import CLError, InvalidFile, LockTimeout
from context_lifecycle.io.lock import Lock
from context_lifecycle.models.config import CLConfig
from context_lifecycle.session.bindings import in_agent_shell
from context_lifecycle.watch.dispatch import Dispatch, Watch, is_waiting, watched_root

# Also looks this often unprompted, for a folder that is new or that sends no events.
_LOOK_AGAIN_MS = 2_000


def command(
    worker_command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="Runs each worker, through `cl run`."),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Look once, then exit.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Issue a handoff for each new result that one of the config's watchers matches."""
    anchor = resolve_anchor()
    config = load_config(anchor)
    if not config.watchers:
        raise CLError(
            "The config has no watchers.",
            "add one under `watchers:`; `cl preset show ci-investigator` has an example.",
        )
    is_in_session = os.environ.get("CL_SESSION_ID", "").strip() or in_agent_shell(os.environ)
    issuer = current_paths(may_begin=True) if is_in_session else None
    rounds = _Rounds(
        Watch(anchor, issuer, note, with_command=bool(worker_command)), worker_command, as_json
    )
    for watcher in config.watchers:
        if not os.path.exists(watched_root(anchor, watcher)):
            note(f"{watcher.id}: {watcher.watch_path} does not exist yet.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if once:
        raise typer.Exit(rounds.play(config, even_if_quiet=True))
    note(f"Watching {', '.join(w.watch_path for w in config.watchers)}. Stop with Ctrl-C.")
    with contextlib.suppress(KeyboardInterrupt):
        for current in _on_each_change(anchor, config):
            rounds.play(current)


def _on_each_change(anchor: str, config: CLConfig) -> Iterator[CLConfig]:
    """The config as it stands. While it is broken nothing is dispatched, and nothing is lost."""
    import watchfiles

    def roots() -> list[str]:
        wanted = (watched_root(anchor, watcher) for watcher in config.watchers)
        return list(filter(os.path.exists, wanted)) or [context_dir(anchor)]

    yield config
    problem = ""
    while True:
        watched = roots()
        with contextlib.suppress(FileNotFoundError):  # it went before the watch began
            for _ in watchfiles.watch(
                *watched,
                rust_timeout=_LOOK_AGAIN_MS,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                try:
                    config, problem = load_config(anchor), ""
                except InvalidFile as error:
                    if problem != str(error):
                        note(f"Paused until the config is mended. {error}")
                    problem = str(error)
                else:
                    yield config
                if roots() != watched:
                    break
        if not os.path.isdir(context_dir(anchor)):
            raise CLError(f"{context_dir(anchor)} is gone.")


class _Rounds:
    def __init__(self, watch: Watch, command: list[str] | None, as_json: bool) -> None:
        self._watch, self._command, self._as_json = watch, command, as_json
        self._is_first = True  # then workers may be left over from before a crash

    def play(self, config: CLConfig, *, even_if_quiet: bool = False) -> int:
        """Dispatch, then run the workers one at a time. Returns the first failing exit code."""
        dispatched, runs = [], []
        for dispatch in self._watch.look(config):
            dispatched.append(asdict(dispatch))
            self._tell(f"{dispatch.watcher}: {dispatch.evidence} goes to {dispatch.worker}.")
            if not self._command:
                self._tell(f"  Run it with: cl run --handoff {dispatch.handoff_id} -- COMMAND")
        if self._command and (dispatched or self._is_first):
            self._is_first = False
            runs = [run for owed in self._watch.owed_runs() if (run := self._run(owed))]
        if self._as_json and (dispatched or runs or even_if_quiet):
            emit_json({"dispatched": dispatched, "runs": runs})
            sys.stdout.flush()
        elif even_if_quiet and not dispatched and not runs:
            say("Nothing new.")
        return next((run["exit_code"] for run in runs if run["exit_code"]), 0)

    def _tell(self, text: str) -> None:
        if not self._as_json:
            say(text)
            sys.stdout.flush()

    def _run(self, owed: Dispatch) -> dict[str, Any] | None:
        paths = SessionPaths(self._watch.anchor, owed.session_id)
        with contextlib.suppress(LockTimeout), Lock(paths.watch_lock, seconds=0):
            if is_waiting(paths):  # another watcher may have run it meanwhile
                exit_code = self._wait_for(owed)
                self._tell(f"{owed.worker} exited with {exit_code}, in session {owed.session_id}.")
                return {**asdict(owed), "exit_code": exit_code}
        return None

    def _wait_for(self, owed: Dispatch) -> int:
        cl = [sys.executable, "-P", "-m", "context_lifecycle"]
        with subprocess.Popen(
            [*cl, "run", "--handoff", owed.handoff_id, "--", *(self._command or ())],
            stdout=sys.stderr if self._as_json else None,
        ) as run:
            try:
                return run.wait()
            except KeyboardInterrupt:
                run.terminate()  # it saves the worker's checkpoint before it exits
                run.wait()
                raise
