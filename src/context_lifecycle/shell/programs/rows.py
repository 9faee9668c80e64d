"""The notation of the program tables. A row is a list of terms:

    read            the next operand is read; `ROLES` lists the roles
    read...         so is every operand that no other term takes
    edit...=.       the same, with `.` when there is none
    -o,--out=write  these options take a value, which is written; `-n=` takes plain text
    -i:read>edit    with this option or word, one role becomes another; `-f:>state` adds one
    +state          the program does this whatever its operands; `+!rule` names a command rule
    --              options count after `--` too, since the program hands them on
    .py,.pyi        the files that `edit` rewrites in a folder

A table of rows in place of a row is a program with subcommands. There, `-` holds the options
that come before the subcommand, `` is for no subcommand and `*` for any other.
"""

from __future__ import annotations

import os

from context_lifecycle.hooks.action import UNKNOWN
from context_lifecycle.shell.paths import search_effects
from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.syntax import DOWNLOADED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from context_lifecycle.shell.call import Call

    Table = Mapping[str, "str | Table"]

_OTHER_SUBCOMMAND = "verb +unknown"
# True of so many programs that no row repeats it.
_COMMON = {
    **dict.fromkeys(("--exclude", "--exclude-dir", "--ignore", "--extend-exclude"), "exclude"),
    **dict.fromkeys(("--ignore-pattern", "--ignore-glob", "--deselect", "--skip"), "text"),
    **dict.fromkeys(("--env-file", "--envfile", "--dotenv"), "load"),
    **dict.fromkeys(("--kubeconfig", "--key", "--cert", "--identity-file", "--key-file"), "text"),
    **dict.fromkeys(("--ssl-keyfile", "--keyfile", "--private-key"), "text"),
    **dict.fromkeys(("--output", "--out", "--outfile", "--out-file", "--output-file"), "output"),
    **dict.fromkeys(("--outdir", "--out-dir", "--outDir", "--output-dir"), "output"),
}
_HARMLESS_ROLES = {
    "state": "skip",
    "edit": "peek",
    "rewrite": "peek",
    "task": "text",
    "verb": "text",
}
_DRY_RUNS = [
    ("--dry-run --check --verify-no-changes", old, new) for old, new in _HARMLESS_ROLES.items()
]
_CHANGING_TASKS = {"format", "fmt", "fix", "install", "uninstall", "clean", "deploy", "publish"}
_CHANGING_TASKS |= {"release", "migrate", "write", "distclean"}
_CHANGING_VERBS = {"install", "uninstall", "develop", "upgrade", "downgrade", "deploy", "publish"}
_CHANGING_VERBS |= {"migrate", "makemigrations", "revision", "init", "generate", "startapp"}
_CHANGING_SQL = ("insert", "update", "delete", "create", "alter", "drop", "truncate", "flushall")
_TESTING_TASKS = {"test", "tests", "check", "lint", "typecheck", "types", "verify", "e2e", "ci"}


def _script(call: Call, word: str) -> None:
    """A file that is run."""
    if DOWNLOADED in call.read(word):
        call.hazards.append("run-download")
    call.unknown()


def _test(call: Call) -> None:
    call.runs_tests = True
    call.unknown(routine=True)


def _task(call: Call, name: str) -> None:
    """A target of a task runner, judged by its name."""
    words = set(name.replace(":", "-").replace("_", "-").split("-"))
    call.runs_tests |= bool(words & _TESTING_TASKS)
    if words & _CHANGING_TASKS and (words & {"fix"} or not words & _TESTING_TASKS):
        call.change_state()


def _names(call: Call, glob: str) -> None:
    """A filter on the names of the files that are searched."""
    places = call.shell.places
    if glob.startswith("!"):
        call.excluded.append(glob[1:])
        return
    for effect in search_effects("search", path=".", pattern=glob, cwd=call.cwd, places=places):
        if "/" in glob.lstrip("*/") or effect.kind == "read":
            call.shell.record(effect.replace(recursive=False))


def _place(call: Call, word: str) -> None:
    """A folder that is filled with files of unknown names."""
    call.write(word, inside=())
    call.shell.disk.make_folder(call.path(word))
    call.unknown(routine=True)


def _make_folder(call: Call, word: str) -> None:
    if not call.is_folder(word):
        call.write(word, manner="metadata", inside=())
        call.shell.disk.make_folder(call.path(word))


def _wipe(call: Call, word: str) -> None:
    call.delete(word, recursive=True)
    call.shell.disk.remove_folder(call.path(word))


def _stamp(call: Call, word: str) -> None:
    call.write(word, manner="metadata" if call.exists(word) else "")


def _save(call: Call, word: str) -> None:
    """A file that takes the program's output."""
    call.write(word)
    call.shell.disk.texts[os.path.normpath(call.path(word))] = call.output


def _output(call: Call, word: str) -> None:
    """Where the result goes, unless the word names a format, as in `-o json`."""
    is_path = "/" in word or os.path.splitext(word)[1][1:2].isalpha()
    if is_path and not set(word) & set("={:,"):
        call.write(word, inside=())


def _package(call: Call, name: str) -> None:
    """A package that is removed."""
    if name.lower().replace("_", "-").startswith("context-lifecycle"):
        call.hazards.append("cl-uninstall")


def _statement(call: Call, sql: str) -> None:
    unquoted = " ".join(sql.lower().split("'")[::2])
    for statement in unquoted.split(";"):
        verb, noun = [*statement.split(None, 2), "", ""][:2]
        if verb == "flushall" or (verb == "drop" and noun in ("database", "schema")):
            call.hazards.append("destroy-data")
        if verb in _CHANGING_SQL:
            call.change_state()


ROLES: dict[str, Callable[[Call, str], object]] = {
    "text": lambda call, word: None,
    "pattern": lambda call, word: call.shell.sought.append(word),
    "list": lambda call, word: call.touch("list", word),
    "read": lambda call, word: call.read(word),
    "scan": lambda call, word: None if call.is_folder(word) else call.search(word, recursive=False),
    "search": lambda call, word: call.search(word),
    "tree": lambda call, word: call.tree("read", word),
    "peek": lambda call, word: call.peek(word),
    "load": lambda call, word: call.touch("read", word, manner="load"),
    "write": lambda call, word: call.write(word),
    "delete": lambda call, word: call.delete(word),
    "wipe": _wipe,
    "mode": lambda call, word: call.write(word, manner="metadata"),
    "modes": lambda call, word: call.tree("write", word, manner="metadata"),
    "fetch": lambda call, word: call.fetch(word),
    "url": lambda call, word: call.fetch(word) if "://" in word else None,
    "cd": lambda call, word: call.enter(word),
    "repo": lambda call, word: call.change_state("."),
    "shell": lambda call, word: call.run_text(word),
    "script": _script,
    "task": _task,
    "names": _names,
    "rewrite": lambda call, word: edit(call, word) if call.exists(word) else None,
    "exclude": lambda call, word: call.excluded.extend(word.split(",")),
    "verb": lambda call, word: call.change_state() if word in _CHANGING_VERBS else None,
    "place": _place,
    "mkdir": _make_folder,
    "stamp": _stamp,
    "save": _save,
    "output": _output,
    "package": _package,
    "sql": _statement,
}
# `command` takes the rest as a command to run, `line` as shell code, and `skip` takes no operand.
SPECIAL_ROLES = ("edit", "command", "line", "skip")
TRAITS: dict[str, Callable[[Call], object]] = {
    "skip": lambda call: None,
    "unknown": lambda call: call.unknown(),
    "build": lambda call: call.unknown(routine=True),
    "state": lambda call: call.change_state(),
    "repo": lambda call: call.change_state("."),
    "lint": lambda call: setattr(call, "runs_tests", True),
    "test": _test,
    "pass": lambda call: setattr(call, "output", call.stdin or UNKNOWN),
    "silent": lambda call: setattr(call, "output", ""),
    "word": lambda call: setattr(call, "output", "_"),  # prints something with no slash in it
    "download": lambda call: setattr(call, "output", DOWNLOADED),
    "runs-input": lambda call: call.run_text(call.stdin or UNKNOWN),
    "sql-input": lambda call: _statement(call, call.stdin or ""),
    "clears": lambda call: call.shell.assign("*", ""),  # the environment
}


class Row:
    def __init__(self, text: str) -> None:
        self.roles: list[str] = []
        self.rest: int | None = None  # which role takes the remaining operands
        self.default = ""
        self.valued = dict(_COMMON)
        self.switches: list[tuple[str, str, str]] = []
        self.traits: list[str] = []
        self.suffixes: tuple[str, ...] = ("",)
        self.hands_on = False
        for term in text.split():
            if term == "--":
                self.hands_on = True
            elif term[0] == "+":
                self.traits.append(term[1:])
            elif term[0] == ".":
                self.suffixes = tuple(term.split(","))
            elif ">" in term:
                names, _, change = term.partition(":")
                old, _, new = change.partition(">")
                self.switches.append((names.replace(",", " "), old, new))
            elif term[0] == "-":
                names, _, role = term.partition("=")
                self.valued.update(dict.fromkeys(names.split(","), role or "text"))
            else:
                role, dots, default = term.partition("...")
                if dots:
                    self.rest, self.default = len(self.roles), default[1:]
                self.roles.append(role)

    def parse(self, args: Sequence[str], stop: int | None = None) -> Options:
        args = [arg for arg in args if arg != "--"] if self.hands_on else args
        switches = " ".join(names for names, _, _ in self.switches).split()
        stops = [index for index, role in enumerate(self.roles) if role in ("command", "line")]
        return Options(args, self.valued, switches=switches, stop=stops[0] if stops else stop)

    def apply(self, call: Call, options: Options) -> None:
        roles, traits = self.roles, self.traits
        for names, old, new in [*self.switches, *_DRY_RUNS]:
            if options.has(names) or names in options.operands:
                roles = [new if role == old else role for role in roles]
                traits = [new if trait == old else trait for trait in traits] + [new] * (not old)
        for name, value in sorted(options.given, key=lambda o: self.valued.get(o[0]) != "cd"):
            if name in self.valued:
                ROLES[self.valued[name]](call, value)
        for trait in traits:
            if trait[0] == "!":
                call.hazards.append(trait[1:])
            else:
                TRAITS[trait](call)
        self._apply_to_operands(call, roles, options.operands)

    def _apply_to_operands(self, call: Call, roles: list[str], operands: list[str]) -> None:
        single = sum(role != "skip" for index, role in enumerate(roles) if index != self.rest)
        at = 0
        for index, role in enumerate(roles):
            if role == "command":
                call.run(_without_assignments(call, operands[at:]))
            elif role == "line":
                call.run_text(" ".join(operands[at:]))
            elif role != "skip":
                count = max(len(operands) - single, 0) if index == self.rest else 1
                words, at = operands[at : at + count], at + count
                implied = index == self.rest and role not in ("scan", "peek", "text")
                if not words and implied and (call.stdin is None or role != "search"):
                    words = [self.default] if self.default else []
                for word in words:
                    if role == "edit":
                        edit(call, word, self.suffixes)
                    else:
                        ROLES[role](call, word)


def edit(call: Call, word: str, suffixes: tuple[str, ...] = ("",)) -> None:
    """Rewrite a file, the files of one language below a folder, or what a quoted glob matches."""
    word = word.removesuffix("...") or "."
    if call.is_folder(word):
        call.tree("write", word, suffixes=suffixes, hidden=False)
        return
    matches = call.shell.disk.glob(word, call.cwd) if "*" in word and len(word) < 1024 else []
    for match in matches or [word]:
        call.write(match)


def _without_assignments(call: Call, words: list[str]) -> list[str]:
    """`env` and `sudo` take `NAME=value` before the command."""
    for index, word in enumerate(words):
        name, equals, value = word.partition("=")
        if word == "-":
            call.shell.assign("*", "")
        elif equals and name.isidentifier() and not value.startswith("="):
            call.shell.assign(name, value)
        elif word != "--":
            return words[index:]
    return []


def guess_from_arguments(call: Call, args: Sequence[str]) -> None:
    """For a program or script that no row lists. Any file among its arguments counts as read."""
    named = [arg for arg in args if "/" in arg or not call.is_folder(arg)]
    apply_row(call, "peek... +unknown -o=output --write,--fix,--in-place:peek>rewrite", named)
    apply_row(call, "verb", args)


def find_row(table: Table, name: str) -> str | Table | None:
    """A key may list several names."""
    if " " in name:
        return None
    padded = f" {name} "
    return next((row for names, row in table.items() if padded in f" {names} "), None)


def apply_row(call: Call, row: str | Table, args: Sequence[str]) -> None:
    while not isinstance(row, str):
        shared = Row(str(row.get("-", "")))
        options = shared.parse(args, stop=0)
        shared.apply(call, options)
        found = find_row(row, options.operands[0] if options.operands else "")
        if found is None:
            row = row.get("*", _OTHER_SUBCOMMAND)
        else:
            row, args = found, options.operands[1:]
    if list(args) == ["--help"]:
        return
    parsed = Row(row)
    mark = call.shell.mark()
    parsed.apply(call, parsed.parse(args))
    call.shell.restore(mark)
