"""The expression of a `find` command, and which paths reach each of its actions."""

from __future__ import annotations

import os

from context_lifecycle.guard.safety.entries import name_matches
from context_lifecycle.shell.syntax import check_depth

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

RUNNERS = ("-exec", "-execdir", "-ok", "-okdir")
PRINTERS = ("-print", "-print0", "-printf", "-ls", "-fprint")
NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename")
_BARE = {"-delete", "-print", "-print0", "-ls", "-prune", "-empty", "-depth", "-quit", "-xdev"}
_BARE |= {"-true", "-false", "-follow", "-mount", "-executable", "-readable", "-writable"}
_BARE |= {"-nouser", "-nogroup", "-acl", "-xattr", "-d", "-x", "-noleaf", "-daystart"}
ALWAYS = (
    "-maxdepth",
    "-mindepth",
    "-depth",
    "-xdev",
    "-true",
    "-follow",
    "-mount",
    "-regextype",
    "-d",
    "-x",
)


def _unescaped(glob: str) -> str:
    first, *rest = glob.split("\\")
    return first + "".join(f"[{p[0]}]{p[1:]}" if p[:1] in ("*", "?", "[") else p for p in rest)


class Term:
    """A test, an action or an operator of a `find` expression."""

    def __init__(self, name: str, values: Sequence[str] = (), terms: Sequence[Term] = ()) -> None:
        self.name, self.values, self.terms = name, values, terms
        self.reached: list[str] = []


class Expression:
    def __init__(self, words: list[str]) -> None:
        self._words = words[::-1]
        self.leaves: list[Term] = []
        self.names: list[str] = []  # the globs that select, as opposed to those that exclude
        self.root = self._any(0, negated=False)

    def _any(self, depth: int, *, negated: bool) -> Term:
        check_depth(depth)
        choices: list[list[Term]] = [[]]
        flip = False
        while self._words and (word := self._words.pop()) != ")":
            if word in ("-o", "-or", ","):
                choices.append([])
            elif word in ("!", "-not"):
                flip = not flip
            elif word not in ("-a", "-and"):
                if word == "(":
                    term = self._any(depth + 1, negated=negated != flip)
                else:
                    term = self._leaf(word, negated=negated != flip)
                choices[-1].append(Term("not", terms=[term]) if flip else term)
                flip = False
        return Term("any", terms=[Term("all", terms=choice) for choice in choices])

    def _leaf(self, name: str, *, negated: bool) -> Term:
        values = []
        if name in RUNNERS:
            while self._words and (word := self._words.pop()) not in (";", "+"):
                values.append(word)
        elif name == "-depth" and "".join(self._words[-1:]).lstrip("+-").isdigit():
            name, values = "-level", [self._words.pop()]  # BSD's test of how deep a path lies
        elif name not in _BARE and self._words:
            values.append(self._words.pop())
        if name in NAME_TESTS:
            values = [_unescaped(value) for value in values]
        excludes = negated or self._words[-2:] == ["-o", "-prune"]
        if name in NAME_TESTS and values and not excludes and values[0].strip("*"):
            self.names.append(
                values[0].rstrip("/*").rpartition("/")[2] if "/" in values[0] else values[0]
            )
        self.leaves.append(Term(name, values))
        return self.leaves[-1]

    def number(self, name: str, default: int) -> int:
        given = [leaf.values[0] for leaf in self.leaves if leaf.name == name and leaf.values]
        return int(given[0]) if given and given[0].isdecimal() and len(given[0]) < 6 else default


def holds(term: Term, path: str, kind: str) -> bool | None:
    """None where it depends on more than the name and the type."""
    name, value = term.name, "".join(term.values[:1])
    if name in ("any", "all"):
        unsure = False
        for inner in term.terms:
            result = holds(inner, path, kind)
            if result is (name == "any"):
                return result
            unsure |= result is None
        return None if unsure else name == "all"
    if name == "not":
        result = holds(term.terms[0], path, kind)
        return None if result is None else not result
    if name in NAME_TESTS:
        subject = os.path.basename(path) if name in ("-name", "-iname") else path
        return name_matches(
            *((subject.lower(), value.lower()) if name[1] == "i" else (subject, value))
        )
    if name == "-type":
        return kind in value
    term.reached.append(path)
    return True if name in (*ALWAYS, *PRINTERS, "-prune", "-delete") else None
