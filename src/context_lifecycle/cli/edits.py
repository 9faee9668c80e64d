"""Showing or making the edits that a set-up command has planned."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from context_lifecycle.cli.output import report
from context_lifecycle.errors import UsageError
from context_lifecycle.hosts.diagnosis import shown
from context_lifecycle.hosts.registry import records
from context_lifecycle.io.file_edit import Change

_CLIENTS = [host.name for host in records()]


def _known_clients(names: list[str] | None) -> list[str] | None:
    for name in set(names or ()) - set(_CLIENTS):
        fix = f"use {', '.join(_CLIENTS)}; any other program runs under `cl run`."
        raise UsageError(f"--runtime {name} has no hooks that `cl` can set up.", fix)
    return names


RuntimeFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--runtime", metavar="|".join(_CLIENTS), callback=_known_clients, help="Repeatable."
    ),
]
GlobalFlag = Annotated[
    bool, typer.Option("--global", help="Your own settings, which bind in every Git repository.")
]


def refuse_directory_with_global(directory: str | None, everywhere: bool) -> None:
    if everywhere and directory is not None:
        raise UsageError(f"--global is for every repository, not {directory}.", "drop one of them.")


def carry_out(
    changes: Sequence[Change],
    remarks: Sequence[str],
    *,
    dry_run: bool,
    as_json: bool,
    besides: Sequence[str] = (),
    **more: Any,
) -> None:
    """`besides` are lines about edits that the caller makes itself."""
    needed = [change for change in changes if change.is_needed]
    for change in () if dry_run else changes:
        change.sweep()
    for change in () if dry_run else needed:
        change.apply()
    lines = [
        change.diff() if dry_run else f"{_verb(change)} {shown(change.path, os.getcwd())}"
        for change in needed
    ]
    data = {
        **more,
        "dry_run": dry_run,
        "changes": [{"path": change.path, "diff": change.diff()} for change in needed],
        "notes": list(remarks),
    }
    ending = ["This was a dry run; nothing is changed."] if dry_run else remarks
    report(data, "\n".join([*([*besides, *lines] or ["Nothing to change."]), *ending]), as_json)


def _verb(change: Change) -> str:
    return "Created" if change.before is None else "Removed" if change.after is None else "Updated"
