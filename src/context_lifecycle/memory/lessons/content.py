"""What a lesson says, and the note that holds it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from context_lifecycle.errors import UsageError
from context_lifecycle.memory.notes.note import Note
from context_lifecycle.memory.notes.validity import refuse_unfit_text
from context_lifecycle.memory.notes.vocabulary import name_key
from context_lifecycle.record import Record

GENERAL = "general"  # the role of a lesson that names none
MAX_TEXT_CHARACTERS = 600
MAX_FIELD_CHARACTERS = 300
MAX_ENTRIES = 10

_LABELS = {"when": "**When:**", "not_when": "**Not when:**", "benefit": "**Benefit:**"}
_LISTS = ("evidence", "triggers", "tags")


class Content(Record):
    """Each text is one line."""

    text: str = ""
    when: str = ""
    not_when: str = ""
    benefit: str = ""
    source: str = ""
    evidence: Sequence[str] = ()
    triggers: Sequence[str] = ()
    tags: Sequence[str] = ()
    role: str = GENERAL

    @property
    def advice(self) -> tuple[str, str, str]:
        """The part that reaches a model."""
        return self.text, self.when, self.not_when

    @property
    def body(self) -> str:
        parts = [f"{label} {getattr(self, key)}".strip() for key, label in _LABELS.items()]
        return "\n\n".join([self.text, *parts])

    @property
    def metadata(self) -> dict[str, Any]:
        lists = {key: list(getattr(self, key)) or None for key in _LISTS}
        return {"role": self.role, "source": self.source or None, **lists}

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in Content.__annotations__}


def content_from(data: Mapping[str, Any]) -> Content:
    """Tidied, from a ledger row or from what was typed. `a; b` is two triggers."""
    fields: dict[str, Any] = {}
    for key in Content.__annotations__.keys() & data.keys():
        if key not in _LISTS:
            fields[key] = " ".join(str(data[key] or "").split())
        elif isinstance(data[key], list | tuple):
            items = [str(item) for item in data[key]]
            if key != "evidence":
                items = [" ".join(p.split()) for item in items for p in re.split("[;；]", item)]
            fields[key] = tuple(dict.fromkeys(filter(None, items)))
    return Content(**fields)


def as_written(note: Note, recorded: Content) -> Content:
    """What the note says now, where a person may have reworded it."""
    labels = "|".join(map(re.escape, _LABELS.values()))
    # The first line is the lesson's text, even if it looks like a label.
    text, *rest = re.split(f"\n({labels})", note.body.strip())
    said = dict(zip(rest[::2], rest[1::2], strict=True))
    fields = {key: said.get(label, "") for key, label in _LABELS.items()}
    lists = {key: note.entries(key) for key in ("triggers", "tags")}
    return content_from(recorded.as_json() | fields | lists | {"text": text})


def refuse_unfit(content: Content) -> None:
    lists = (content.evidence, content.triggers, content.tags)
    fields = [content.when, content.not_when, content.benefit, content.source, content.role]
    fields += [entry for entries in lists for entry in entries]
    refuse_unfit_text([content.text, *fields])
    if not name_key(content.text) or len(content.text) > MAX_TEXT_CHARACTERS:
        problem = f"A lesson is words, at most {MAX_TEXT_CHARACTERS} characters of them."
        raise UsageError(problem, "say what to do in a sentence or two; cite details as evidence.")
    if (longest := max(fields, key=len))[MAX_FIELD_CHARACTERS:]:
        problem = f"{longest[:40]!r}… is longer than {MAX_FIELD_CHARACTERS} characters."
        raise UsageError(problem, "shorten it.")
    if max(map(len, lists)) > MAX_ENTRIES:
        problem = f"A lesson has at most {MAX_ENTRIES} each of evidence, triggers and tags."
        raise UsageError(problem, "keep the most telling ones.")
