"""`cl preset`."""

from __future__ import annotations

from typing import Annotated

import typer

from context_lifecycle.cli.output import JsonFlag, report
from context_lifecycle.io.yaml_text import YamlDocument
from context_lifecycle.presets import preset_names, preset_purpose, preset_text

app = typer.Typer(help="The configs that `cl init --preset` starts from.")


@app.command("list")
def list_presets(as_json: JsonFlag = False) -> None:
    """List the presets."""
    rows = [{"name": name, "description": preset_purpose(name)} for name in preset_names()]
    report(rows, "\n".join(f"{row['name']:<17}{row['description']}" for row in rows), as_json)


@app.command()
def show(
    name: Annotated[str, typer.Argument(help="A preset's name.")], as_json: JsonFlag = False
) -> None:
    """Print a preset."""
    text = preset_text(name)
    report(YamlDocument(text, name).data, text.rstrip(), as_json)
