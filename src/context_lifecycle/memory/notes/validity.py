"""Which notes may be an answer today, and what replaced the others. No I/O."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from context_lifecycle.config.memory_files import INDEX_NAME
from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.memory.notes.note import ENDS_KEYS, STARTS_KEYS, Note, as_day, stem
from context_lifecycle.memory.notes.vocabulary import name_words, slug
from context_lifecycle.record import Record
from context_lifecycle.secrets import find_secret
from context_lifecycle.text import one_line

CURRENT = "current"
RETIRED = ("superseded", "rejected", "expired", "retired", "deprecated", "archived")


class Ruling(Record):
    """A note's status, and the path of the note that replaces it."""

    status: str
    replaced_by: str = ""

    @property
    def is_retired(self) -> bool:
        return self.status in (*RETIRED, "pending", "candidate")  # not yet valid; failed a gate


class Lifespan(Record):
    """What a note's frontmatter says about its own life. Days are ISO dates."""

    status: str = ""
    starts: str = ""
    ends: str = ""
    supersedes: tuple[str, ...] = ()
    superseded_by: str = ""


def lifespan_of(note: Note) -> Lifespan:
    status = next(iter(name_words(note.text("status"))), "")  # as in `Superseded (see below).`
    return Lifespan(
        status=status if status in RETIRED else "",
        starts=as_day(note.text(*STARTS_KEYS)),
        ends=as_day(note.text(*ENDS_KEYS)),
        supersedes=tuple(note.supersedes),
        superseded_by=next(iter(note.entries("superseded_by")), ""),
    )


class Validity:
    def __init__(
        self,
        lifespans: Mapping[str, Lifespan],
        paths_named: Callable[[str], Iterable[str]],
        today: str,
        rulings: Mapping[str, Ruling],
    ) -> None:
        """`rulings` come from outside the notes, by path, and outrank any frontmatter."""
        own = {path: _own_status(said, today) for path, said in lifespans.items()}
        own |= {path: ruling.status for path, ruling in rulings.items()}
        self._rulings = {path: Ruling(status=status) for path, status in own.items()}
        for path, said in sorted(lifespans.items()):
            if said.superseded_by:
                successor = next((p for p in paths_named(said.superseded_by) if p != path), "")
                self._rulings[path] = Ruling(status="superseded", replaced_by=successor)
            if own[path] not in ("rejected", "pending"):  # such a correction corrects nothing
                for old in {p for name in said.supersedes for p in paths_named(name)} - {path}:
                    self._rulings[old] = Ruling(status="superseded", replaced_by=path)
        self._rulings |= rulings

    def of(self, path: str) -> Ruling:
        return self._rulings.get(path) or Ruling(status=CURRENT)

    def is_current(self, path: str) -> bool:
        return not self.of(path).is_retired

    def chain(self, path: str) -> list[str]:
        """The note, then each note that replaced the one before."""
        chain = [path]
        while (successor := self.of(chain[-1]).replaced_by) and successor not in chain:
            chain.append(successor)
        return chain

    def answer_for(self, path: str) -> str | None:
        """The note itself or its latest replacement; None when neither is current."""
        if path not in self._rulings:
            return path
        latest = self.chain(path)[-1]
        return latest if self.is_current(latest) else None


def _own_status(lifespan: Lifespan, today: str) -> str:
    if lifespan.status:
        return lifespan.status
    if lifespan.ends and lifespan.ends <= today:
        return "expired"
    return "pending" if lifespan.starts > today else CURRENT


# What may not be saved as a note.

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
