"""Fitting a brief's sections into a number of bytes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from context_lifecycle.secrets import redact
from context_lifecycle.text import inert

_FIRST_SHARE = 5  # at first no section gets more than a fifth, so a long one cannot starve the rest
_SHORTEST_CUT_BYTES = 80
_FOOTER_BYTES = 260
_NAMES_BYTES = 180


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[str]
    is_list: bool = True
    is_whole: bool = False  # all of it or none
    is_extra: bool = False  # waits until the work itself has all the room that it can use

    def shortfall(self, shown: str) -> str:
        """Its name for the last line; for a list, with how many of its items are missing."""
        items = self._shown_items()
        missing = sum(f"- {item}\n" not in shown for item in items)
        amount = f" ({missing} of {len(items)})" if self.is_list and len(items) > 1 else ""
        return self.title.lower() + amount

    def _shown_items(self) -> list[str]:
        return [inert(redact(item.strip())) for item in dict.fromkeys(self.items) if item.strip()]

    def render(self, room: int | None) -> tuple[str, bool]:
        """As much as fits, and whether that is all of it."""
        items = self._shown_items()
        if not items:
            return "", True
        joint = "\n- " if self.is_list else " "
        text = f"{self.title}:{joint}" + joint.join(items) if self.title else joint.join(items)
        data = text.encode(errors="backslashreplace") + b"\n"
        if room is None or len(data) <= room:
            return data.decode(), True
        if self.is_whole or room < _SHORTEST_CUT_BYTES + len(self.title):
            return "", False
        kept = data[: room - len("…\n".encode())].decode(errors="ignore")
        whole_items = kept.rpartition(joint)[0]
        has_whole_item = self.is_list and joint in whole_items
        return (whole_items + "\n" if has_whole_item else kept + "…\n"), False


def lay_out(sections: Sequence[Section], size: int | None) -> str:
    """Earlier sections matter more. A last line names whatever was cut."""
    whole = "".join(section.render(None)[0] for section in sections)
    if size is None or len(whole.encode()) <= size:
        return whole
    room, texts, complete = size - _FOOTER_BYTES, [""] * len(sections), [False] * len(sections)
    for share, extras in ((size // _FIRST_SHARE, False), (size, False), (size, True)):
        for index, section in enumerate(sections):
            if section.is_extra == extras:
                room += len(texts[index].encode())
                texts[index], complete[index] = section.render(
                    room if section.is_whole else min(room, share)
                )
                room -= len(texts[index].encode())
    shown = zip(sections, texts, complete, strict=True)
    names = ", ".join(s.shortfall(text) for s, text, is_all in shown if s.title and not is_all)
    if len(names) > _NAMES_BYTES:  # titles are ASCII
        names = names[:_NAMES_BYTES].rpartition(", ")[0] + " and more"
    return "".join(texts) + f"Shortened or left out: {names}. `cl brief --full` shows it all.\n"
