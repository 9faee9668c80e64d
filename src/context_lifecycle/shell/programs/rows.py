"""The notation of the program tables. A row is a list of terms:

    read            the next operand is read; `ROLES` lists the roles
    read...         so is every operand that no other term takes
    edit...=.       the same, with `.` when there is none
    -o,--out=write  these options take a value, which is written; `-n=` takes plain text
    -i:read>edit    with this option or word, one role becomes another; `-f:>state` adds one
    +state          the program does this whatever its operands; `+!rule` names a command rule
    --              options count after `--` too, since the program hands them on
    -               an option is a whole word after one dash, as in `-tags`, and never a bundle
    .py,.pyi        the files that `edit` rewrites in a folder

Some roles are the notation's own: `command` takes the rest as a command to run, `line` takes it
as shell code, and `task-or-command` may be either, as may `in-environment` after Hatch's `env:`.
With `remote-` before it, it runs on another machine; with `contained-`, in a container; and with
`image-`, in a container that is made for it. `skip` takes no operand.

A table of rows in place of a row is a program with subcommands. There, `-` holds the options
that come before the subcommand, `` is for no subcommand and `*` for any other.
"""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.shell.options import SHOWS_NO_LINES, Options
from context_lifecycle.shell.paths import search_effects
from context_lifecycle.shell.state import Found
from context_lifecycle.shell.syntax import DOWNLOADED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from types import ModuleType

    from context_lifecycle.shell.call import Call

    Table = Mapping[str, "str | Table"]

_FORMATTING_TASKS = {"format", "fmt", "fix", "autofix", "reformat", "prettier", "prettify", "black"}
_FORMATTING_TASKS |= {"isort", "gofmt", "scalafmt", "spotless", "tidy", "autocorrect", "write"}
_LOCAL_TASKS = {"install", "uninstall", "clean", "distclean", *_FORMATTING_TASKS}
_REMOTE_TASKS = {"deploy", "publish", "release", "migrate"}
_CHANGING_VERBS = {"install", "uninstall", "develop", "upgrade", "downgrade", "deploy", "publish"}
_CHANGING_VERBS |= {"migrate"}
_LOCAL_VERBS = {"makemigrations", "revision", "init", "generate", "startapp", "startproject"}
_TESTING_TASKS = {"test", "tests", "check", "lint", "typecheck", "types", "verify", "e2e", "ci"}
_TESTING_TASKS |= {"diff", "validate", "dry"}
_DATABASE_WORDS = {"db", "database", "flyway", "liquibase", "prisma", "migrate", "migration"}
_RESET_WORDS = {"reset", "drop", "clean", "wipe", "nuke", "purge", "truncate", "fresh", "destroy"}
_UNPUBLISHED_TASKS = {"local", *_DATABASE_WORDS, *_TESTING_TASKS}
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
    "here": "skip",
    "install": "skip",
    "publish": "skip",
    "project": "text",
    "formatter": "text",
    "edit": "peek",
    "rewrite": "peek",
    "task": "text",
    "verb": "text",
}
_DRY_RUNS = [
    ("--dry-run --check --verify-no-changes", old, new) for old, new in _HARMLESS_ROLES.items()
]


def _script(call: Call, word: str) -> None:
    """A file that is run."""
    if DOWNLOADED in call.read(word):
        call.hazards.append("run-download")
    call.unknown()


def _test(call: Call) -> None:
    call.runs_tests = True
    call.unknown(routine=True)


def _task(call: Call, name: str, changing: set[str] = _LOCAL_TASKS | _REMOTE_TASKS) -> None:
    """A target of a task runner, judged by the words of its name."""
    for one in name[:200].split(","):
        spaced = "".join(f" {c.lower()}" if c.isupper() else c if c.isalnum() else " " for c in one)
        words = set() if "=" in one else set(spaced.split())
        if _resets_database(words) and call.name not in ("rake", "mix"):  # which have patterns
            call.hazards.append("destroy-database")
            call.change_state()
        if words & {"publish", "deploy"} and not words & _UNPUBLISHED_TASKS:
            call.publish()
        call.runs_tests |= bool(words & _TESTING_TASKS - {"diff", "dry"})
        if words & changing and (words & {"fix", "write"} or not words & _TESTING_TASKS):
            call.change_state("" if words & _REMOTE_TASKS else ".")


def _resets_database(words: set[str]) -> bool:
    """As `flywayClean`, `db:reset` and Liquibase's `dropAll` do."""
    resets = bool(words & _DATABASE_WORDS and words & _RESET_WORDS) or words == {"drop", "all"}
    return resets and not words & {"cache", *_TESTING_TASKS}


def _verb(call: Call, word: str) -> None:
    """The subcommand of a program that no row lists."""
    if word in _CHANGING_VERBS or word in _LOCAL_VERBS:
        call.change_state("." if word in _LOCAL_VERBS else "")


def _names(call: Call, glob: str) -> None:
    """A filter on the names of the files that are searched."""
    places = call.shell.places
    if glob.startswith("!"):
        call.excluded.append(glob[1:])
        return
    for effect in search_effects("search", path=".", pattern=glob, cwd=call.cwd, places=places):
        if "/" in glob.lstrip("*/") or effect.kind == "read":
            manner = "count" if call.shell.reads_for == "count" else ""
            call.shell.record(effect.replace(recursive=False, manner=manner))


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
    """Times or the owner. A sweep over the checkout may take in protected files too."""
    manner = "tidy" if isinstance(word, Found) else "metadata"
    call.write(word, manner=manner if call.exists(word) else "")


def _save(call: Call, word: str) -> None:
    """A file that takes the program's output."""
    call.write(word)
    call.shell.disk.texts[os.path.normpath(call.path(word))] = call.output


def _output(call: Call, word: str) -> None:
    """Where the result goes, unless the word names a format, as in `-o json`."""
    is_path = "/" in word or os.path.splitext(word)[1][1:2].isalpha()
    if is_path and not set(word) & set("={:,"):
        _product(call, word)


def _product(call: Call, word: str) -> None:
    call.write(word, inside=(), manner="routine" if call.builds else "")


def _package(call: Call, name: str) -> None:
    """A package that is removed."""
    if name.lower().replace("_", "-").startswith("context-lifecycle"):
        call.hazards.append("cl-uninstall")


def _key(call: Call, word: str) -> None:
    """A file that takes a key which has just been generated."""
    is_new = not call.exists(word)
    call.write(word, manner="template" if is_new else "")
    if is_new:
        call.shell.disk.new_keys.add(os.path.normpath(call.path(word)))


def _use_key(call: Call, word: str) -> None:
    """A key that is read. One that this same command generated guards nothing yet."""
    is_new = os.path.normpath(call.path(word)) in call.shell.disk.new_keys
    call.touch("read", word, manner="template" if is_new else "")


def _searches(call: Call) -> None:
    follows_links = call.name == "rg" and call.options.has("-L")
    if call.options.has(SHOWS_NO_LINES.replace("-L", "") if follows_links else SHOWS_NO_LINES):
        call.shell.reads_for = "count"


def _remote() -> ModuleType:
    from context_lifecycle.shell.programs import remote

    return remote


def _sample(call: Call) -> None:
    call.output, call.shell.is_sampled = call.stdin or UNKNOWN, True


def _install(call: Call) -> None:
    """Into the virtual environment that the program is in, or that this command activated."""
    folder = os.path.dirname(call.argv[0])
    call.change_state(folder or "".join(call.shell.variables.get("VIRTUAL_ENV", ())))


def edit(call: Call, word: str, suffixes: tuple[str, ...] = ("",)) -> None:
    """Rewrites a file, the files of one language below a folder, or what a quoted glob matches."""
    word = word.removesuffix("...") or "."
    if call.is_folder(word):
        call.tree("write", word, suffixes=suffixes, hidden=False)
        return
    matches = call.shell.disk.glob(word, call.cwd) if "*" in word and len(word) < 1024 else []
    for match in matches or [word]:
        call.write(match)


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
    "verb": _verb,
    "place": _place,
    "mkdir": _make_folder,
    "stamp": _stamp,
    "owner": lambda call, word: (_stamp if call.exists(word) else ROLES["mode"])(call, word),
    "save": _save,
    "output": _output,
    "package": _package,
    "product": _product,
    "project": lambda call, word: call.change_state(word),
    "formatter": lambda call, word: _task(call, word, _FORMATTING_TASKS),
    "rmdir": lambda call, word: call.delete(word, manner="tidy"),
    "key": _key,
    "use-key": _use_key,
    "javascript": lambda call, word: call.run(["node", "-e", word]),
    "remote-shell": lambda call, word: _remote().on_machine(call, word),
    "contained-shell": lambda call, word: _remote().in_container(call, ["sh", "-c", word]),
}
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
    "here": lambda call: call.change_state("."),  # to the project that it is run in
    "install": _install,
    "searches": _searches,  # and may print only the names of files
    "detaches": lambda call: setattr(call.shell, "leaves_running", True),
    "publish": lambda call: call.publish(),
    "sample": _sample,  # passes some of its input on
    "clears": lambda call: call.shell.assign("*", ""),  # the environment
}


def _task_or_command(call: Call, words: list[str]) -> None:
    if len(words) == 1:
        ROLES["formatter"](call, words[0])
    call.run(words)


RUNNERS: dict[str, Callable[[Call, list[str]], object]] = {
    "command": lambda call, words: call.run(_without_assignments(call, words)),
    "task-or-command": _task_or_command,
    "in-environment": lambda call, words: _task_or_command(
        call, [word.rpartition(":")[2] for word in words[:1]] + words[1:]
    ),
    "line": lambda call, words: call.run_text(" ".join(words)),
    "remote-line": lambda call, words: _remote().on_machine(call, " ".join(words)),
    "contained-line": lambda call, words: _remote().in_container(
        call, ["sh", "-c", " ".join(words)] if words else ["sh"]
    ),
    "contained-command": lambda call, words: _remote().in_container(call, words),
    "image-command": lambda call, words: _remote().in_container(call, words, is_new=True),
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
        self.bundles = True
        for term in text.split():
            if term == "--":
                self.hands_on = True
            elif term == "-":
                self.bundles = False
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
        stops = [index for index, role in enumerate(self.roles) if role in RUNNERS]
        return Options(
            args,
            self.valued,
            switches=switches,
            stop=stops[0] if stops else stop,
            bundles=self.bundles,
        )

    def apply(self, call: Call, options: Options) -> None:
        roles, traits = self.roles, self.traits
        for names, old, new in [*self.switches, *_DRY_RUNS]:
            if options.has(names) or names in options.operands:
                roles = [new if role == old else role for role in roles]
                traits = [new if trait == old else trait for trait in traits] + [new] * (not old)
        call.options, call.builds = options, "build" in traits or "test" in traits
        reads_for = call.shell.reads_for
        if "searches" in traits:  # first, since an option may name the files too
            _searches(call)
        for name, value in sorted(options.given, key=lambda o: self.valued.get(o[0]) != "cd"):
            if name in self.valued:
                ROLES[self.valued[name]](call, value)
        for trait in traits:
            if trait[0] == "!":
                call.hazards += [] if options.has("--dry-run") else [trait[1:]]
            else:
                TRAITS[trait](call)
        self._apply_to_operands(call, roles, options.operands)
        call.shell.reads_for = reads_for

    def _apply_to_operands(self, call: Call, roles: list[str], operands: list[str]) -> None:
        single = sum(role != "skip" for index, role in enumerate(roles) if index != self.rest)
        at = 0
        for index, role in enumerate(roles):
            if role in RUNNERS:
                RUNNERS[role](call, operands[at:])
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
    """Guesses for a program that no row lists. Any file among its arguments counts as read."""
    named = [arg for arg in args if "/" in arg or not call.is_folder(arg)]
    apply_row(call, "peek... +unknown -o=output --write,--fix,--in-place:peek>rewrite", named)
    if "--help" not in args:
        apply_row(call, "verb", args)


def find_row(table: Table, name: str) -> str | Table | None:
    """A key may list several names."""
    if " " in name:
        return None
    near = (names for names in table if name in names)
    return next((table[names] for names in near if f" {name} " in f" {names} "), None)


def _asks_for_help(args: Sequence[str], options: Options) -> bool:
    return (options.has("--help") and "--" not in args) or list(args) == ["-h"]


def apply_row(call: Call, row: str | Table, args: Sequence[str]) -> None:
    has_subcommands = not isinstance(row, str)
    while not isinstance(row, str):
        shared = Row(str(row.get("-", "")))
        options = shared.parse(args, stop=0)
        shared.apply(call, options)
        if options.has("--help") or options.operands[:1] == ["help"]:
            return
        found = find_row(row, options.operands[0] if options.operands else "")
        if found is None:
            row = row.get("*", _OTHER_SUBCOMMAND)
        else:
            row, args = found, options.operands[1:]
    parsed = Row(row)
    options = parsed.parse(args)
    # To BSD's `rm` and its kin, a `--help` that follows an operand is one more file.
    if list(args[:1]) == ["--help"] or (has_subcommands and _asks_for_help(args, options)):
        return
    mark = call.shell.mark()
    parsed.apply(call, options)
    call.shell.restore(mark)
