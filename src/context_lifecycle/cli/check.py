"""`cl check`."""

from __future__ import annotations

import typer

from context_lifecycle.cli.current import ManifestArgument
from context_lifecycle.cli.output import JsonFlag, report
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.lifecycle.lineage import Lineage, document_problems
from context_lifecycle.setup.format_0_1 import flat_layout_problems
from context_lifecycle.text import count


def command(manifest: ManifestArgument = None, as_json: JsonFlag = False) -> None:
    """Validate the config and every session's documents, and the links between them."""
    anchor = resolve_anchor(manifest)
    lineage = Lineage(anchor)
    files, problems = len(lineage.documents), document_problems(anchor, lineage.documents)
    problems += [*lineage.problems(), *flat_layout_problems(anchor)]
    verdict = f"Checked {count(files, 'file')}: {count(len(problems), 'problem')}."
    data = {"ok": not problems, "files": files, "problems": problems}
    report(data, "\n".join([*problems, verdict]), as_json)
    raise typer.Exit(1 if problems else 0)
