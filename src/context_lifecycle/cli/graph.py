"""`cl graph`."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from context_lifecycle.cli.current import ManifestArgument
from context_lifecycle.cli.output import JsonFlag, emit_json, note, say
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.lifecycle.lineage import Lineage
from context_lifecycle.views import graph


def command(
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
