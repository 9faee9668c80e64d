"""Fitting a brief's sections into a number of bytes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from context_lifecycle.secrets import redact
from context_lifecycle.text import inert

_FIRST_SHARE = 5  # at first no section gets more than a fifth, so a long one cannot starve the rest
_SHORTEST_CUT_BYTES = 80
_FOOTER_BYTES = 220


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[str]
    is_list: bool = True
    is_whole: bool = False  # all of it or none
    is_extra: bool = False  # waits until the work itself has all the room that it can use

    def render(self, room: int | None) -> tuple[str, bool]:
        """As much as fits, and whether that is all of it."""
        items = [inert(redact(item.strip())) for item in dict.fromkeys(self.items) if item.strip()]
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
    cut = [s.title.lower() for s, is_all in zip(sections, complete, strict=True) if not is_all]
    names = ", ".join(filter(None, cut)).encode()[:140].decode(errors="ignore")
    return "".join(texts) + f"Shortened or left out: {names}. `cl brief --full` shows it all.\n"
