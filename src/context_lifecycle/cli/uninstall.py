"""`cl uninstall`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from context_lifecycle.cli.edits import (
    GlobalFlag,
    RuntimeFlag,
    carry_out,
    refuse_directory_with_global,
)
from context_lifecycle.cli.output import DryRunFlag, JsonFlag
from context_lifecycle.config.anchor import nearest_anchor
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import UserPaths, last_config_file, own_context_dir
from context_lifecycle.hosts.installer import (
    USER_LEVEL,
    plan_uninstall,
    wired_runtimes,
)
from context_lifecycle.hosts.registry import installer_for, records
from context_lifecycle.io.files import remove
from context_lifecycle.setup import originals


def command(
    directory: Annotated[
        str | None, typer.Argument(metavar="DIR", help="Default: the nearest anchor.")
    ] = None,
    everywhere: GlobalFlag = False,
    runtime: RuntimeFlag = None,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Take cl's hooks out of a repository. Other tools' hooks, and .context/, stay."""
    refuse_directory_with_global(directory, everywhere)
    anchor = USER_LEVEL if everywhere else _anchor(directory)
    runtimes = runtime or [host.name for host in records()]
    changes = [originals.restoring(change) for change in plan_uninstall(anchor, runtimes)]
    is_last = not any(_has_own_hooks(h.name, anchor) for h in records() if h.name not in runtimes)
    besides = _leave(anchor, dry_run=dry_run) if anchor and is_last else []
    remarks = list(_what_stays(anchor, runtimes))
    facts: dict[str, Any] = {"anchor": anchor or None, "besides": besides}
    carry_out(changes, remarks, dry_run=dry_run, as_json=as_json, **facts)
    for change in () if dry_run else changes:
        originals.forget(change.path)
        if change.is_needed and change.after is None:
            with contextlib.suppress(OSError):  # it holds something else
                os.rmdir(os.path.dirname(change.path))


def _anchor(directory: str | None) -> str:
    return resolve_anchor(directory) if directory else nearest_anchor(".") or os.getcwd()


def _has_own_hooks(runtime: str, anchor: str) -> bool:
    installer = installer_for(runtime)
    return any(map(installer.has_hooks, installer.files(anchor)))


def _leave(anchor: str, *, dry_run: bool) -> list[str]:
    """With its last hooks go a repository's nightly timer and the copy of its config."""
    from context_lifecycle.memory.distill import timer

    if not dry_run and (last := last_config_file(anchor)):
        remove(last)
    job = timer.timer_for(anchor, [], os.environ)
    if not job.is_written:
        return []
    if dry_run:
        return [change.diff() for change in job.changes(False)]
    return [f"Removed the timer of `cl distill`. {timer.switch(job, False)}".strip()]


def _what_stays(anchor: str, runtimes: list[str]) -> Iterator[str]:
    user = UserPaths(os.environ)
    if not anchor:
        yield f"Your config is still in {user.config}, and the sessions in {user.state}."
        return
    if os.path.isdir(own_context_dir(anchor)):
        yield "The config and the checkpoints are still in .context/."
    is_home = anchor == os.path.realpath(os.path.expanduser("~"))  # whose settings are the user's
    if not is_home and set(runtimes).intersection(wired_runtimes(USER_LEVEL)):
        yield "The hooks in your own settings still bind; `cl uninstall --global` removes them."
