"""A word to the arguments that it becomes."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.entries import alternatives, is_glob, name_matches
from context_lifecycle.shell.paths import LONGEST_PATH, absolute, real
from context_lifecycle.shell.state import Found
from context_lifecycle.shell.syntax import DOWNLOADED, UNSET

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from context_lifecycle.shell.state import State
    from context_lifecycle.shell.syntax import Part, Word

# Quoted characters travel in disguise, so that braces, splitting and globs pass them by.
_ACTIVE = " \t\n*?[{},~"
_DISGUISE = {ord(character): 0xFDD0 + index for index, character in enumerate(_ACTIVE)}
_REVEAL = {code: chr(original) for original, code in _DISGUISE.items()}
_NO_BRACES = {code: _DISGUISE[code] for code in map(ord, "{},~")}
_EMPTY = "\ufdef"  # keeps `""` an argument
_REVEAL[ord(_EMPTY)] = ""
_LONGEST_TRIMMED = 256
_MODIFIERS: dict[str, Callable[[str], str]] = {
    "h": lambda path: os.path.dirname(path.rstrip("/")) or ".",
    "t": lambda path: os.path.basename(path.rstrip("/")),
    "r": lambda path: os.path.splitext(path)[0],
    "e": lambda path: os.path.splitext(path)[1][1:],
    "a": os.path.normpath,
    "A": real,
    "l": str.lower,
    "u": str.upper,
}


def text_of(word: Word, shell: State, stdin: str | None = None) -> str:
    """Returns the word as one string, as in an assignment or a heredoc."""
    return "".join(" ".join(_values(part, shell, stdin)) for part in word)


def with_home(text: str, shell: State) -> str:
    if not text.startswith("~"):
        return text
    user, slash, rest = text[1:].partition("/")
    if user and not user.isidentifier():
        return shell.cwd + slash + rest if user == "+" else text
    home = (
        shell.values("HOME")[:1] if not user else ["/root" if user == "root" else f"/home/{user}"]
    )
    return "".join(home) + slash + rest


def fields(word: Word, shell: State, stdin: str | None = None) -> list[str]:
    if len(word) == 1 and word[0].kind == "text":
        text = word[0].text
        shell.spend(len(text))
        if word[0].quoted or not (is_glob(text) or "{" in text or "~" in text):
            return [text]
    pieces = []
    for part in word:
        values = _values(part, shell, stdin)
        if part.quoted:
            pieces.append(" ".join(_EMPTY + value.translate(_DISGUISE) for value in values))
        else:
            pieces.append(
                part.text if part.kind == "text" else " ".join(values).translate(_NO_BRACES)
            )
    from_output = any(part.kind == "output" for part in word)
    results: list[str] = []
    for field in "".join(pieces).replace("\n", " ").replace("\t", " ").split(" "):
        for one in _braces(field) if field else ():
            shell.spend(len(one))
            results += _glob(with_home(one, shell), shell)
    return [shell.found.get(one, one) for one in results] if from_output else results


def _braces(field: str) -> list[str]:
    if "{" not in field or len(field) > LONGEST_PATH:
        return [field]
    if ".." in field:  # the ends of a range stand for all of it
        import re

        field = re.sub(r"\{(\d+|[a-z])\.\.(\d+|[a-z])\}", r"{\1,\2}", field)
    return alternatives(field)


def _glob(field: str, shell: State) -> list[str]:
    text = field.translate(_REVEAL)
    if not is_glob(field) or UNKNOWN in text or len(text) > LONGEST_PATH or text == "[":
        return [text]
    parts = text.split("/")
    fixed = next(index for index, part in enumerate(parts) if is_glob(part))
    root = real(absolute("/".join([*parts[:fixed], ""]), shell.cwd))
    matches = [Found(path) for path in shell.disk.glob(text, shell.cwd) or [text]]
    shell.spend(steps=len(matches) // 20)
    shell.globbed.update(matches)
    for match in matches:
        match.swept_from, match.by_glob = root, True
        match.with_all = text.rstrip("/").rpartition("/")[2] in ("*", "**")
    return list(matches)


def _values(part: Part, shell: State, stdin: str | None) -> Sequence[str]:
    values: Sequence[str] = [part.text]
    if part.kind == "parameter":
        values = _parameter(part, shell)
    elif part.script is not None:
        mark = shell.mark()
        printed = shell.run_unchecked(part.script, UNKNOWN if part.text == ">" else stdin)
        shell.restore(mark)
        values = [printed.rstrip("\n")]
        if part.kind == "process":
            values = [f"/dev/fd/{63 + len(shell.disk.texts)}"]
            shell.disk.texts[values[0]] = printed
    elif part.kind == "array":
        values = [field for word in part.words for field in fields(word, shell)]
    elif part.kind == "arithmetic":
        text_of(part.words[0], shell)
        values = ["" if part.text else "0"]
    shell.spend(sum(map(len, values)), 1 + len(values) // 10)
    return values


def _parameter(part: Part, shell: State) -> Sequence[str]:
    values = shell.values("@" if part.text == "*" else part.text)
    rest = text_of(part.words[0], shell) if part.words else ""
    if rest.startswith("["):
        index, _, rest = rest[1:].partition("]")
        if index not in ("@", "*"):
            known = index.isascii() and index.isdigit() and len(index) < 6
            values = values[int(index) :][:1] if known else [UNKNOWN]
    elif part.text not in ("@", "*"):
        values = values or [""]  # all of an array, as in zsh
    if not rest:
        return values
    value, operator = " ".join(values), rest.removeprefix(":")[:1]
    if rest[:1] == ":" and all(one in _MODIFIERS for one in rest[1:].split(":")):
        return [_modified(one, rest[1:].split(":"), shell) for one in values]
    if rest.startswith((":s/", ":gs/")):
        rest = ("//" if rest[1] == "g" else "/") + rest.partition("/")[2].removesuffix("/")
    missing = value in ("", UNSET)
    if operator in ("-", "="):
        return [with_home(rest.removeprefix(":")[1:], shell)] if missing else values
    if operator == "?":
        return [UNKNOWN] if missing else values
    if operator == "+":
        return ["" if missing else rest.removeprefix(":")[1:]]
    if UNKNOWN in rest or len(value) + len(rest) > _LONGEST_TRIMMED or value.startswith(UNKNOWN):
        return [DOWNLOADED if DOWNLOADED in value else UNKNOWN]
    shell.spend(steps=len(value) // 10)
    return [_edited(one, rest) for one in values]


def _modified(value: str, modifiers: list[str], shell: State) -> str:
    """Applies zsh's modifiers, as in `$f:h` and `${f:t:r}`."""
    for modifier in modifiers if UNKNOWN not in value else ():
        value = _MODIFIERS[modifier](absolute(value, shell.cwd) if modifier in "aA" else value)
    return value


def _edited(value: str, edit: str) -> str:
    """Applies an edit such as `${f%.py}`, `${f##*/}` or `${f/old/new}`."""
    operator, longest = edit[0], edit[1:2] == edit[0]
    pattern = edit[1 + longest :]
    if operator == "/":
        old, _, new = pattern.partition("/")
        return UNKNOWN if is_glob(old) or not old else value.replace(old, new, -1 if longest else 1)
    if operator not in "#%":
        return UNKNOWN
    cuts = range(len(value) + 1)
    for cut in reversed(cuts) if (operator == "#") == longest else cuts:
        head, tail = value[:cut], value[cut:]
        if name_matches(head if operator == "#" else tail, pattern):
            return tail if operator == "#" else head
    return value
