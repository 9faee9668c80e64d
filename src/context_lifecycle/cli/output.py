"""Printing. Whatever a user or an agent wrote stays text on its way to the terminal."""

from __future__ import annotations

import json
import sys
from typing import Annotated, Any

import typer

from context_lifecycle.text import inert

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRunFlag = Annotated[bool, typer.Option("--dry-run", help="Show the changes and make none.")]


def text_option(text: str, *flags: str, metavar: str = "TEXT") -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


def say(text: str = "") -> None:
    print(inert(text))


def note(text: str) -> None:
    """Prints a remark for the person, outside the output that a program may be reading."""
    print(inert(text), file=sys.stderr)


def emit_json(data: Any, *, indent: int | None = None) -> None:
    print(json.dumps(data, indent=indent, default=str))


def report(data: Any, text: str, as_json: bool) -> None:
    if as_json:
        emit_json(data)
    else:
        say(text)
