"""What may not be saved as a note."""

from __future__ import annotations

import re
from collections.abc import Sequence

from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.memory.notes.note import stem
from context_lifecycle.memory.notes.vocabulary import slug
from context_lifecycle.secrets import find_secret
from context_lifecycle.store.memory_files import INDEX_NAME
from context_lifecycle.text import one_line

MAX_NAME_BYTES = 200
MAX_DESCRIPTION_CHARACTERS = 1_000


def refuse_unfit_text(texts: Sequence[str]) -> None:
    if kind := next(filter(None, map(find_secret, texts)), None):
        fix = "leave the value out, and say where it is kept, such as an environment variable."
        raise Refused(f"The note was not saved: it holds a secret ({kind}).", fix)
    if re.search("[\ud800-\udfff]", "".join(texts)):
        raise UsageError("The note holds bytes that are not UTF-8 text.", "convert it to UTF-8.")


def refuse_unfit_note(name: str, description: str, texts: Sequence[str]) -> None:
    refuse_unfit_text([name, description, *texts])
    if re.search(r"[/\\\0]|^\s*[.~]", name) or slug(name) in ("", stem(INDEX_NAME).lower()):
        problem = f"{one_line(name)!r} cannot name a note."
        raise UsageError(problem, "use a few words, such as run-migrations-first, and no path.")
    if len(slug(name).encode()) > MAX_NAME_BYTES:
        raise UsageError(f"The name is longer than {MAX_NAME_BYTES} bytes.", "shorten it.")
    if not 0 < len(description) <= MAX_DESCRIPTION_CHARACTERS:
        problem = f"The description must have 1 to {MAX_DESCRIPTION_CHARACTERS:,} characters."
        raise UsageError(problem, "say in a line when the note matters; the rest is its body.")
