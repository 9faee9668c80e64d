"""`cl memory recall`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from context_lifecycle.cli.memory_options import (
    StoreOption,
    TypeFilter,
    existing_store,
    memory_here,
)
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.memory.search import recall as recalling
from context_lifecycle.memory.search import semantic as model
from context_lifecycle.text import one_line

_HEADINGS = {
    "match": "match: this is the note by that name.",
    "leads": "leads: no note has that name. These are similar; read one before you rely on it.",
    "ambiguous": "ambiguous: these notes answer to that name equally. Ask for one of them.",
    "none": "none: no current note bears on that.",
}


def recall(
    query: Annotated[list[str], typer.Argument(help="A note's name or alias, or a question.")],
    store: StoreOption = None,
    kind: TypeFilter = "",
    limit: Annotated[int, typer.Option(min=1, help="The most results.")] = recalling.Question.limit,
    all_projects: Annotated[
        bool, typer.Option("--all-projects", help="Search your other projects' stores too.")
    ] = False,
    history: Annotated[
        bool, typer.Option("--history", help="Search checkpoints and observation summaries too.")
    ] = False,
    semantic: Annotated[
        bool | None,
        typer.Option(
            help="Search by meaning too, fetching a 23 MB model once. Default: if it is there."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find a note by name, else by search, with a receipt."""
    memory = memory_here(store and existing_store(store))
    sources = memory.sources(all_projects=all_projects, history=history)
    if history and not memory.anchor:
        note("There is no history to search: `cl init` has not been run in this project.")
    if semantic and not model.is_ready():
        model.fetch()
        note(f"Fetched {model.MODEL} into {model.model_dir()}")
    question = recalling.Question(query=" ".join(query), type=kind, limit=limit, semantic=semantic)
    answer = recalling.recall(sources, question, _progress)
    report(answer, _as_text(answer), as_json)
    for warning in () if as_json else answer["warnings"]:
        note(warning)


def _as_text(answer: dict[str, Any]) -> str:
    lines = [_HEADINGS[answer["status"]]]
    for result in answer["results"]:
        lines += _result_lines(result)
    if answer["related"]:
        lines += ["", "Only similar:"]
        lines += [f"  {_title(each)} ({each['path']})" for each in answer["related"]]
    if answer["suggestions"]:
        lines.append(f"Did you mean: {', '.join(answer['suggestions'])}?")
    receipt = answer["receipt"]
    facts = [receipt["time"], receipt["route"]]
    facts += [f"{key} {receipt[key][:12]}" for key in receipt if "sha" in key and receipt[key]]
    return "\n".join([*lines, "", f"receipt: {', '.join(facts)}, in {receipt['store']}"])


def _title(result: dict[str, Any]) -> str:
    name = result["name"] + (" (provisional)" if result["status"] == "provisional" else "")
    return one_line(": ".join(filter(None, [name, result["description"] or ""])), 160)


def _result_lines(result: dict[str, Any]) -> list[str]:
    details = [result["path"], result["replaces"] and f"replaces {result['replaces']}"]
    details += [result["snippet"]] if result["snippet"] != result["description"] else []
    return ["", _title(result), *(f"  {detail}" for detail in details if detail)]


def _progress(batches: Sequence[Any]) -> Iterable[Any]:
    if len(batches) < 2 or not sys.stderr.isatty():
        return batches
    from rich.console import Console
    from rich.progress import track

    return track(batches, "Embedding notes", console=Console(stderr=True), transient=True)
