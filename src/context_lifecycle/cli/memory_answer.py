"""How `cl memory recall` looks in a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from context_lifecycle.text import one_line

_HEADINGS = {
    "match": "match: this is the note by that name.",
    "leads": "leads: no note has that name. These are similar; read one before you rely on it.",
    "ambiguous": "ambiguous: these notes answer to that name equally. Ask for one of them.",
    "none": "none: no current note bears on that.",
}


def as_text(answer: dict[str, Any]) -> str:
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
    return one_line(": ".join(filter(None, [result["name"], result["description"] or ""])), 160)


def _result_lines(result: dict[str, Any]) -> list[str]:
    details = [result["path"], result["replaces"] and f"replaces {result['replaces']}"]
    details += [result["snippet"]] if result["snippet"] != result["description"] else []
    return ["", _title(result), *(f"  {detail}" for detail in details if detail)]


def progress(batches: Sequence[Any]) -> Iterable[Any]:
    if len(batches) < 2 or not sys.stderr.isatty():
        return batches
    from rich.console import Console
    from rich.progress import track

    return track(batches, "Embedding notes", console=Console(stderr=True), transient=True)
