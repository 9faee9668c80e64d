"""The commands about a whole anchor: `cl check`, `cl graph`, `cl trust` and `cl manifest`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import typer

from context_lifecycle.cli.current import ManifestArgument
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, emit_json, note, report, say
from context_lifecycle.config import documents, manifest_names, trust
from context_lifecycle.config.governing import governed_by
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import UserPaths, own_config_file
from context_lifecycle.errors import CLError
from context_lifecycle.lifecycle.lineage import Lineage, document_files, document_problems
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.setup.format_0_1 import flat_layout_problems
from context_lifecycle.text import count
from context_lifecycle.views import graph


def check_command(manifest: ManifestArgument = None, as_json: JsonFlag = False) -> None:
    """Validate the config and every session's documents, and the links between them."""
    anchor = resolve_anchor(manifest)
    lineage = Lineage(anchor)
    files, problems = len(lineage.documents), document_problems(anchor, lineage.documents)
    problems += [*lineage.problems(), *flat_layout_problems(anchor)]
    verdict = f"Checked {count(files, 'file')}: {count(len(problems), 'problem')}."
    data = {"ok": not problems, "files": files, "problems": problems}
    report(data, "\n".join([*problems, verdict]), as_json)
    raise typer.Exit(1 if problems else 0)


def graph_command(
    manifest: ManifestArgument = None,
    form: Annotated[
        Literal["tree", "mermaid", "json"], typer.Option("--format", help="How to show it.")
    ] = "tree",
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid chart.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show how sessions, checkpoints, capsules and handoffs descend from one another."""
    lineage = Lineage(resolve_anchor(manifest))
    if as_json or form == "json":
        return emit_json(graph.as_data(lineage))
    draw = graph.as_mermaid if mermaid or form == "mermaid" else graph.as_tree
    say(draw(lineage) or "No session has saved anything yet.")
    for problem in lineage.problems():
        note(problem)
    return None


def trust_command(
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


# `cl manifest`.

manifest_app = typer.Typer(
    help="Name folders that have a config, so that `cl session start NAME` works anywhere."
)


@manifest_app.command()
def add(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Default: the directory's name.")
    ] = None,
    manifest: ManifestArgument = None,
    as_json: JsonFlag = False,
) -> None:
    """Register a folder on this machine: `cl manifest add NAME DIR`, or just `DIR`."""
    if name and manifest is None and manifest_names.is_path(name):
        name, manifest = None, name
    anchor = resolve_anchor(manifest)
    row = _row(manifest_names.register(name, anchor), anchor)
    report(row, f"Added {_lines(row)}", as_json)


@manifest_app.command("list")
def list_manifests(as_json: JsonFlag = False) -> None:
    """List the registered folders, and the repositories that each governs."""
    rows = [_row(name, anchor) for name, anchor in sorted(manifest_names.registered().items())]
    empty = "No manifest is registered. Add one with `cl manifest add`."
    report(rows, "\n".join(map(_lines, rows)) or empty, as_json)


@manifest_app.command()
def remove(name: Annotated[str, typer.Argument(metavar="NAME")], as_json: JsonFlag = False) -> None:
    """Forget a name. The folder's files stay."""
    anchor = manifest_names.unregister(name)
    report({"name": name, "anchor": anchor}, f"Removed {name}; {anchor} is untouched.", as_json)


def _row(name: str, anchor: str) -> dict[str, Any]:
    """A problem is shown, not raised: a manifest may be added before the ones it includes."""
    row = {"name": name, "anchor": anchor, "repos": [], "problem": ""}
    try:
        return row | {"repos": sorted(governed_by(anchor).repos)}
    except CLError as error:
        return row | {"problem": str(error)}


def _lines(row: dict[str, Any]) -> str:
    details = [f"governs {repo}" for repo in row["repos"] if repo != row["anchor"]]
    return "\n  ".join(filter(None, [f"{row['name']}  {row['anchor']}", *details, row["problem"]]))
