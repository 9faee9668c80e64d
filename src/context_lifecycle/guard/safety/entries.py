"""Path entries: prefixes by whole components, or globs. An entry covers all below its matches."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from context_lifecycle.guard.places import Places

_WORKTREES = "/.claude/worktrees/"
_MOST_ALTERNATIVES = 256


def is_under(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it."""
    return bool(folder) and (path == folder or path.startswith(folder.rstrip("/") + "/"))


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def name_matches(name: str, pattern: str) -> bool:
    """Equal names match too, since `[id]` is a common name for a folder."""
    if name == pattern or pattern == "*":
        return True
    if not is_glob(pattern) or len(pattern) > 1024:
        return False
    if pattern[0] == "*" and not is_glob(pattern[1:]):
        return name.endswith(pattern[1:])
    from fnmatch import fnmatchcase

    return fnmatchcase(name, pattern.replace("[^", "[!"))


def alternatives(text: str) -> list[str]:
    """`*.{js,ts}` as `*.js` and `*.ts`."""
    done: list[str] = []
    pending = [(text, 0)]
    while pending:
        text, start = pending.pop()
        end = text.find("}", start)
        if end < 0 or len(done) + len(pending) > _MOST_ALTERNATIVES:
            done.append(text)
            continue
        begin = text.rfind("{", 0, end)
        choices = text[begin + 1 : end].split(",")
        if begin < 0 or len(choices) == 1:
            pending.append((text, end + 1))
        else:
            pending += [(text[:begin] + one + text[end + 1 :], begin) for one in reversed(choices)]
    return done


def checkout_holding(path: str, places: Places) -> str:
    """The innermost checkout of this repository that holds the path, or nothing."""
    holders = [c for c in (places.checkout, *places.other_checkouts) if is_under(path, c)]
    root = max(holders, key=len, default="")
    if root and path.startswith(root + _WORKTREES):
        return root + _WORKTREES + path[len(root + _WORKTREES) :].partition("/")[0]
    return root


def fold(path: str, places: Places) -> str:
    """The same file in the checkout being worked in, if it lies in another of the repository."""
    root = checkout_holding(path, places)
    return places.checkout + path[len(root) :] if root else path


def _split(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def _spellings(entry: str) -> list[str]:
    """A glob with no slash in it, such as `*.pem`, matches at any depth."""
    return [
        os.path.normpath(f"**/{one}" if "/" not in one.rstrip("/") and "*" in one else one)
        for one in alternatives(entry)
    ]


def _advance(pattern: Sequence[str], parts: Sequence[str], *, of_glob: bool = False) -> set[int]:
    """How far into the pattern the parts can lead. Its length is a match; nothing is a miss."""
    end = len(pattern)
    states = {0}
    for part in (*parts, None):
        for index in range(min(states, default=end), end):
            if index in states and pattern[index] == "**":
                states.add(index + 1)
        if end in states or part is None or not states:
            break
        fits = _name_within if of_glob else name_matches
        stay = {index for index in states if pattern[index] == "**"}
        states = stay | {index + 1 for index in states - stay if fits(part, pattern[index])}
    return states


def _covers(pattern: list[str], parts: list[str]) -> bool:
    if is_glob("".join(pattern)):
        return len(pattern) in _advance(pattern, parts)
    return parts[: len(pattern)] == pattern


class Entries:
    """A list of entries, ready to be compared with absolute paths."""

    def __init__(self, entries: Iterable[str], places: Places, root: str = "") -> None:
        self._places = places
        self._patterns: list[tuple[str, list[str]]] = []
        for entry in entries:
            for text in _spellings(entry):
                if is_under(text, "~"):
                    text = places.home + text[1:]
                path = os.path.normpath(os.path.join(root or places.checkout, text))
                self._patterns.append((entry, _split(fold(path, places))))

    def covering(self, path: str) -> str:
        """The first entry that covers the path, or nothing."""
        parts = _split(fold(path, self._places))
        return next((entry for entry, pattern in self._patterns if _covers(pattern, parts)), "")

    def below(self, folder: str, *, surely: bool = False) -> str:
        """The first entry that may match below the folder; `surely` wants it spelt out so far."""
        parts = _split(fold(folder, self._places))
        for entry, pattern in self._patterns:
            if not surely and _advance(pattern, parts):
                return entry
            if pattern[: len(parts)] == parts and not is_glob("".join(pattern[len(parts) :][:1])):
                return entry
        return ""


def known_folder(path: str) -> str:
    """The folder that holds a path with an unknown part, as far as it is known."""
    return path.partition(UNKNOWN)[0].rpartition("/")[0]


def _name_within(inner: str, outer: str) -> bool:
    if not is_glob(inner):
        return name_matches(inner, outer)
    if inner == "**":
        return False
    head, star, tail = outer.partition("*")
    simple = bool(star) and not is_glob(head + tail) and "]" not in tail
    fits = inner.startswith(head) and inner[len(head) :].endswith(tail)
    return inner == outer or (simple and fits)


def _spelling_within(inner: str, outer: str) -> bool:
    def origin(text: str) -> tuple[bool, bool, int]:
        return text.startswith("/"), is_under(text, "~"), _split(text).count("..")

    pattern, parts = ([p for p in _split(text) if p != "."] for text in (outer, inner))
    return origin(inner) == origin(outer) and len(pattern) in _advance(pattern, parts, of_glob=True)


def entry_within(entry: str, outer: Sequence[str]) -> bool:
    """True only if one of `outer` matches everything that the entry can match."""
    wider = [spelling for other in outer for spelling in _spellings(other)]
    return all(any(_spelling_within(one, other) for other in wider) for one in _spellings(entry))
