"""`cl trust`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Annotated

import typer

from context_lifecycle.cli.current import ManifestArgument
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, report
from context_lifecycle.config import documents, trust
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import UserPaths, own_config_file
from context_lifecycle.lifecycle.lineage import document_files
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff


def command(
    manifest: ManifestArgument = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Withdraw the approvals.")] = False,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Approve this repository's config and the commands in its files, on this machine."""
    anchor, rows = resolve_anchor(manifest), []
    files: dict[str, str] = {}
    for text, file in _named_commands(anchor):
        files.setdefault(text, file)  # the config comes first, and handoffs copy from it
    files.pop("", None)
    checks = {check.command.strip() for check in documents.load_config(anchor).checks}
    if not dry_run:
        (trust.distrust_config if revoke else trust.trust_config)(anchor)
    for text, file in files.items():
        is_check = text in checks
        if revoke and not dry_run:
            trust.withdraw(anchor, text)
        elif not dry_run and (is_check or not trust.approver(anchor, text)):
            # An agent's own validation stays guarded. A check runs only on a person's word.
            trust.approve(anchor, text, "person")
        source, by = file.removeprefix(f"{anchor}/"), trust.approver(anchor, text)
        runs = by == "person" if is_check else bool(by)
        rows.append({"command": text, "file": source, "trusted": runs, "approved_by": by})
    lines = [
        f"{'Trusted' if row['trusted'] else 'Not trusted'}, in {row['file']}:\n  {row['command']}"
        for row in rows
    ]
    lines = lines or ["No file here names a command."]
    if own_config_file(anchor) and os.path.lexists(UserPaths(os.environ).config_file):
        may = "may" if trust.is_config_trusted(anchor) else "may not"
        lines.append(f"This repository's config {may} loosen your own guards and prices.")
    report({"commands": rows}, "\n".join(lines), as_json)


def _named_commands(anchor: str) -> Iterator[tuple[str, str]]:
    for path, model in document_files(anchor):
        if model is WorkerHandoff:
            handoff = documents.load(path, WorkerHandoff, anchor)
            yield handoff.validation_command.strip(), path
            yield from ((flag, path) for flag in handoff.worker_scope.passes)
        elif model is CLConfig:
            config = documents.load(path, CLConfig, anchor)
            yield from ((check.command.strip(), path) for check in config.checks)
            yield from ((worker.validation_command.strip(), path) for worker in config.workers)
            for block in (config.loop, *config.workers):
                yield from ((command, path) for command in block.run_commands.values())
            for passes in (config.loop.passes, *(worker.passes for worker in config.workers)):
                yield from ((flag, path) for flag in passes)
