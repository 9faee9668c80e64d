"""Paths as the rules compare them, and as their findings show them.

An entry is a prefix by whole names, or a glob. It covers all that lies below its matches.
"""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.text import is_under, one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from context_lifecycle.guard.facts import Places

_PRIVATE = ("/private/etc/", "/private/var/", "/private/tmp/")
_MOST_ALTERNATIVES = 256
VERBS = {"read": "reads", "search": "searches", "write": "writes", "delete": "removes"}


def without_private(path: str) -> str:
    """On a Mac, `/etc`, `/var` and `/tmp` are links into `/private`."""
    return path.removeprefix("/private") if f"{path}/".lower().startswith(_PRIVATE) else path


def loosely(path: str) -> str:
    """Spells a path as a denial compares it: a Mac opens one file under all these spellings."""
    if not path.isascii():
        from unicodedata import normalize

        path = normalize("NFC", normalize("NFD", path).casefold())
    path = path.lower().removeprefix("/system/volumes/data")
    return without_private(path) if path.startswith("/private/") else path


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
    """Expands `*.{js,ts}` into `*.js` and `*.ts`."""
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
    """Returns the innermost checkout of this repository that holds the path, or nothing."""
    holders = [c for c in (places.checkout, *places.other_checkouts) if is_under(path, c)]
    root = max(holders, key=len, default="")
    for name in places.host_worktrees if root else ():
        if path.startswith(folder := f"{root}/{name}/"):
            return folder + path[len(folder) :].partition("/")[0]
    return root


def fold(path: str, places: Places) -> str:
    """Maps a file in another checkout of the repository to the same one in this checkout."""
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


def entry_paths(entry: str, places: Places, root: str = "") -> list[str]:
    """Returns the entry as absolute paths or globs."""
    texts = (places.home + t[1:] if is_under(t, "~") else t for t in _spellings(entry))
    return [os.path.normpath(os.path.join(root or places.checkout, text)) for text in texts]


def _advance(pattern: Sequence[str], parts: Sequence[str], *, of_glob: bool = False) -> set[int]:
    """Tells how far into the pattern the parts lead. Its length is a match; nothing is a miss."""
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
    """A list of entries, ready to be compared with absolute paths. A denial compares `loosely`."""

    def __init__(
        self, entries: Iterable[str], places: Places, root: str = "", *, denies: bool = False
    ) -> None:
        self._places, self._denies = places, denies
        self._patterns: list[tuple[str, list[str]]] = []
        for entry in entries:
            for path in entry_paths(entry, places, root):
                self._patterns.append((entry, self._parts(path)))
                for link, target in places.entry_links:
                    if is_under(path, link):
                        self._patterns.append((entry, self._parts(target + path[len(link) :])))

    def _parts(self, path: str) -> list[str]:
        path = fold(path, self._places)
        return _split(loosely(path) if self._denies else path)

    def covering(self, path: str) -> str:
        """Returns the first entry that covers the path, or nothing."""
        parts = self._parts(path)
        return next((entry for entry, pattern in self._patterns if _covers(pattern, parts)), "")

    def below(self, folder: str, *, surely: bool = False) -> str:
        """Finds an entry that may match below the folder; `surely` wants it spelt out so far."""
        parts = self._parts(folder)
        for entry, pattern in self._patterns:
            if not surely and _advance(pattern, parts):
                return entry
            if pattern[: len(parts)] == parts and not is_glob("".join(pattern[len(parts) :][:1])):
                return entry
        return ""


def known_folder(path: str) -> str:
    """Returns the folder that holds a path with an unknown part, as far as it is known."""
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


def quote(text: str) -> str:
    from context_lifecycle.secrets import redact

    # Redacted before it is cut, since half of a secret has no shape.
    text = redact(text[:4096]).replace(UNKNOWN, "…")
    # A byte that is not UTF-8 is spelt out: a host may reject an answer that holds one.
    return f"`{one_line(text.encode(errors='backslashreplace').decode(), 120)}`"


def show(path: str, places: Places) -> str:
    """Returns a path as short as it can be said."""
    for folder, short in ((places.checkout, ""), (places.home, "~/")):
        if is_under(path, folder):
            return quote(short + path[len(folder) + 1 :] or ".")
    return quote(path)
