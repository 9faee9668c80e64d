"""`cl uninstall`."""

from __future__ import annotations

import os
from typing import Annotated

import typer

from context_lifecycle.cli.edits import RuntimeFlag, carry_out
from context_lifecycle.cli.output import DryRunFlag, JsonFlag
from context_lifecycle.hosts.installer import plan_uninstall
from context_lifecycle.hosts.registry import records
from context_lifecycle.store.anchor import nearest_anchor
from context_lifecycle.store.manifests import resolve_anchor


def command(
    directory: Annotated[
        str | None, typer.Argument(metavar="DIR", help="Default: the nearest anchor.")
    ] = None,
    runtime: RuntimeFlag = None,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Take cl's hooks out of a repository. Other tools' hooks, and .context/, stay."""
    anchor = resolve_anchor(directory) if directory else nearest_anchor(".") or os.getcwd()
    remarks = ["The config and the checkpoints are still in .context/."]
    changes = plan_uninstall(anchor, runtime or [host.name for host in records()])
    carry_out(changes, remarks, dry_run=dry_run, as_json=as_json, anchor=anchor)
