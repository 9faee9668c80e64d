"""`cl manifest`."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from context_lifecycle.cli.current import ManifestArgument
from context_lifecycle.cli.output import JsonFlag, report
from context_lifecycle.config import manifest_names
from context_lifecycle.config.governing import governed_by
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.errors import CLError

app = typer.Typer(help="Name anchors, so that `cl session start NAME` works from anywhere.")


@app.command()
def add(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Default: the directory's name.")
    ] = None,
    manifest: ManifestArgument = None,
    as_json: JsonFlag = False,
) -> None:
    """Register an anchor on this machine: `cl manifest add NAME DIR`, or just `DIR`."""
    if name and manifest is None and manifest_names.is_path(name):
        name, manifest = None, name
    anchor = resolve_anchor(manifest)
    row = _row(manifest_names.register(name, anchor), anchor)
    report(row, f"Added {_lines(row)}", as_json)


@app.command("list")
def list_manifests(as_json: JsonFlag = False) -> None:
    """List the registered anchors, and the repositories that each governs."""
    rows = [_row(name, anchor) for name, anchor in sorted(manifest_names.registered().items())]
    empty = "No manifest is registered. Add one with `cl manifest add`."
    report(rows, "\n".join(map(_lines, rows)) or empty, as_json)


@app.command()
def remove(name: Annotated[str, typer.Argument(metavar="NAME")], as_json: JsonFlag = False) -> None:
    """Forget a name. The anchor's files stay."""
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
