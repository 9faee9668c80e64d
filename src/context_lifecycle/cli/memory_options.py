"""The options that the memory commands share."""

from __future__ import annotations

import os
from typing import Annotated

import typer

from context_lifecycle.errors import Refused
from context_lifecycle.memory.storage.project_memory import ProjectMemory

StoreOption = Annotated[
    str | None,
    typer.Option("--store", metavar="DIR", help="A folder of notes. Default: this project's."),
]
TypeFilter = Annotated[str, typer.Option("--type", metavar="TYPE", help="Only this type of note.")]


def memory_here(store: str | None) -> ProjectMemory:
    return ProjectMemory(store, os.getcwd(), os.environ)


def existing_store(store: str | None) -> str:
    root = memory_here(store).root
    if not os.path.isdir(root):
        fix = "run `cl memory init`, or name a folder of notes with --store."
        raise Refused(f"There is no store at {root}.", fix)
    return root
