"""A tool that no host lists is an unknown program. Its name and its arguments' names say more."""

from __future__ import annotations

import os
import re
import shlex

from context_lifecycle.guard.action import Action, Effect, Program
from context_lifecycle.shell.patch import read_patch
from context_lifecycle.shell.paths import absolute, path_effects, search_effects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from context_lifecycle.guard.action import EffectKind
    from context_lifecycle.guard.facts import Places

    Argument = tuple[list[str], object]  # the words of its name, and its value


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# What a word in a tool's name says that it does to its paths. The first row that fits counts, and
# a tool that no row fits is taken to write them.
_VERBS: dict[EffectKind, frozenset[str]] = {
    "delete": _set("delete remove rm rmdir unlink trash erase"),
    "write": _set(
        "write edit create save append move rename replace update insert patch apply modify put"
        " copy mkdir touch format fix download export generate set overwrite undo"
    ),
    "search": _set("search grep rg find scan"),
    "list": _set("list ls tree glob stat exists info metadata"),
    "read": _set(
        "read open view get show cat head tail fetch load query describe inspect lookup preview"
        " diff status log blame analyze analyse check lint validate count parse summarize outline"
        " diagnostics definition references hover symbols lsp upload attach"
    ),
}
_MOVES = _set("move rename mv")
_RUNS = _set("bash sh shell terminal exec execute run process")
_ABOUT_FILES = _set("file files dir directory folder fs filesystem copy cp") | _MOVES
_PARTS_OF_FILES = _set("line lines text symbol cell cells block content")

# The last word of an argument's name.
_COMMANDS = _set("command commands cmd cmds commandline cmdline")
_SCRIPTS = _set("script code input argv args")  # commands too, in a tool that is named as a shell
_PATHS = _set(
    "path paths file files filename filenames filepath filepaths dir dirs directory directories"
    " folder folders"
)
_SOURCES = _set("source sources src from input old")
_TARGETS = _set("destination dest dst target to output out new save")
_URLS = _set("url urls uri uris endpoint href")
_TEXTS = _set("content contents text string str body data source code replacement")
_GLOBS = _set("glob include")
_OPERATIONS = _set("command action operation op mode")
# Any word of an argument's name: it says where the tool works, not what it works on.
_STARTS_IN = _set("cwd workdir working")
_LEFT_OUT = _set("exclude ignore skip")
_SETTINGS = _set("repo repository project workspace root base json key field") | _LEFT_OUT
# With one of these arguments, the paths are another machine's.
_REMOTE = _set("owner repo bucket projectid method endpoint")
_OWN_SERVER = ("mcp__cl__", "mcp_cl_", "cl_", "cl-")  # `cl mcp`, as the hosts spell its tools
# Words in the name of a tool, or of its server, that has to do with a database.
_DATABASES = _set(
    "db database postgres pg mariadb mongo mongodb supabase neon snowflake bigquery clickhouse"
    " duckdb turso planetscale redshift oracle prisma cypher redis"
)
_RUNS_QUERIES = _set("execute exec run query migration")
_ONLY_READS = _set("search explain docs lint validate format analyze")
_EMPTIES = _set("drop truncate")
_STORES = _set("database db table collection schema many")
_FLUSHES = _set("flushall flushdb")
_STATEMENTS = _set("sql query queries statement statements")  # the last word of an argument's name
_FILTERS = _set("filter where query condition ids")
_DEEPEST = 4


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name[:200])]


def _subject(key: str) -> list[str]:
    """Returns the words of an argument's name that say what it is: `pathInProject` is a path."""
    words = _words(key) or [""]
    is_qualified = len(words) > 2 and words[1] in ("in", "to") and words[2] not in _LEFT_OUT
    return words[:1] if is_qualified and words[0] in _PATHS | _COMMANDS else words


def _arguments(given: Mapping[str, object], depth: int = 0) -> Iterator[Argument]:
    """Yields every argument, those of nested objects too."""
    for key, value in given.items():
        yield _subject(key), value
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict) and depth < _DEEPEST:
                yield from _arguments(item, depth + 1)


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str) and item]


def _looks_like_a_path(text: str) -> bool:
    return bool(re.fullmatch(r"[^\s@:]*(?:/|\.[A-Za-z])[^\s@:]*", text[:4096]))


class _Guess:
    def __init__(self, tool: str, given: Mapping[str, object], cwd: str, places: Places) -> None:
        self.places = places
        self.arguments = list(_arguments(given))
        self.name = set(_words(tool.rpartition("__")[2]))
        self.is_remote = any("".join(_words(key)) in _REMOTE for key in given)
        if not self.name & _RUNS and any(key[-1] in _PATHS for key, _ in self.arguments):
            self._take_operation()
        self.command = self._command()
        self.cwd = cwd
        for key, value in self.arguments:
            if self._is_start(key) and isinstance(value, str):
                self.cwd = absolute(value, cwd)

    def _take_operation(self) -> None:
        """An editor's `command: view` is part of its name, and outweighs the rest of it."""
        for key, value in self.arguments:
            if key[-1] in _OPERATIONS and isinstance(value, str) and value.isidentifier():
                if any(verbs.intersection(_words(value)) for verbs in _VERBS.values()):
                    self.name = set(_words(value))
                    self.arguments.remove((key, value))
                return

    def _is_start(self, key: list[str]) -> bool:
        beside_a_command = self.command and key[0] in ("dir", "directory", "folder", "path")
        return bool(beside_a_command or _STARTS_IN.intersection(key))

    def _command(self) -> str:
        is_shell = bool(self.name & {"bash", "sh", "shell", "terminal"})
        lines: list[str] = []
        for key, value in self.arguments:
            texts = _texts(value)
            if key[-1] in ("args", "argv", "arguments") and lines:
                lines[-1] += f" {shlex.join(texts)}"
            elif key[-1] in _COMMANDS or key == ["command", "line"]:
                is_argv = isinstance(value, list) and not key[-1].endswith("s")
                lines += [shlex.join(texts)] if is_argv and " " not in "".join(texts[:1]) else texts
            elif is_shell and key[-1] in _SCRIPTS:
                lines += [shlex.join(texts)] if isinstance(value, list) else texts
        return "\n".join(lines)

    def _kind(self) -> EffectKind:
        for kind, verbs in _VERBS.items():
            if verbs & self.name and not (kind == "delete" and self.name & _PARTS_OF_FILES):
                return kind
        return "write"

    def effects(self) -> Iterator[Effect]:
        for key, value in self.arguments:
            for text in _texts(value):
                if text.startswith("*** Begin Patch"):
                    yield from read_patch(text, cwd=self.cwd, places=self.places)[0]
                elif key[-1] in _URLS and text.lower().startswith("file://"):
                    yield from self._on_path(key, text[7:].removeprefix("localhost"))
                elif key[-1] in _URLS:
                    yield Effect(kind="fetch", target=text)
                elif self._is_path(key, text):
                    yield from self._on_path(key, text)

    def _is_path(self, key: list[str], text: str) -> bool:
        if self.is_remote or self._is_start(key) or _SETTINGS.intersection(key):
            return False
        if "\n" in text or "://" in text:
            return False
        if key[-1] in _PATHS or key == ["file", "name"]:
            return True
        may_be = key[-1] in _SOURCES | _TARGETS
        return may_be and bool(self.name & _ABOUT_FILES or _looks_like_a_path(text))

    def _on_path(self, key: list[str], path: str) -> tuple[Effect, ...]:
        kind, cwd, places = self._kind(), self.cwd, self.places
        if kind == "search":
            globs = [g for key, value in self.arguments if key[0] in _GLOBS for g in _texts(value)]
            return search_effects(
                kind, path=path, pattern="".join(globs[:1]), cwd=cwd, places=places
            )
        is_folder = os.path.isdir(absolute(path, cwd))
        if key[0] in _SOURCES and self.name & _MOVES:
            moved = path_effects("delete", path, cwd=cwd, places=places, recursive=is_folder)
            return tuple(effect.replace(manner="move") for effect in moved)
        if kind == "write" and key[0] in _SOURCES:
            kind = "read"
        elif kind != "delete" and key[0] in _TARGETS - {"target"}:
            kind = "write"
        whole = is_folder and kind == "delete"
        return path_effects(kind, path, cwd=cwd, places=places, recursive=whole)

    def on_database(self, tool: str) -> tuple[bool, bool]:
        """Returns whether it changes a database, and whether it loses data there."""
        is_database = bool(_DATABASES.intersection(_words(tool))) or "sql" in tool.lower()
        is_filtered = any(key[-1] in _FILTERS and value for key, value in self.arguments)
        empties = self.name & _EMPTIES or (is_database and "delete" in self.name)
        if (empties and self.name & _STORES and not is_filtered) or self.name & _FLUSHES:
            return True, True
        keys = _STATEMENTS if is_database or self.name & _RUNS_QUERIES else {"sql"}
        keys = {*keys, "command"} if is_database else keys
        texts = [text for key, value in self.arguments if key[-1] in keys for text in _texts(value)]
        if not texts or self.name & _ONLY_READS:
            return False, False
        from context_lifecycle.shell.programs.databases import judge_sql

        return judge_sql(texts)

    def new_text(self) -> str:
        if not _VERBS["write"] & self.name:
            return ""
        written = (v for key, v in self.arguments if key[-1] in _TEXTS and key[0] != "old")
        return "\n".join(text for value in written for text in _texts(value))


def guess_action(tool: str, given: Mapping[str, object], cwd: str, places: Places) -> Action:
    guess = _Guess(tool, given, cwd, places)
    action = Action(tool=tool)
    if guess.command:
        from context_lifecycle.shell.analysis import analyse

        action = analyse(guess.command, tool=tool, cwd=guess.cwd, places=places, env=os.environ)
    is_own_server = tool.startswith(_OWN_SERVER) and not guess.command
    changes, loses = guess.on_database(tool)
    return action.replace(
        programs=(
            *action.programs,
            *[Program(argv=(tool,), hazards=("destroy-database",))] * loses,
        ),
        effects=(
            Effect(kind="unknown", target=tool, manner="routine" if is_own_server else ""),
            *[Effect(kind="state", target=tool)] * changes,
            *action.effects,
            *guess.effects(),
        ),
        new_text=action.new_text + guess.new_text(),
        literal_argv=(),  # what else it does is not known, so it is no wrap-up
    )
