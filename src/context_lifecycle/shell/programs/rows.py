"""The notation of the program tables. A row is a list of terms:

    read            the next operand is read; `roles.py` lists the roles
    read...         so is every operand that no other term takes
    edit...=.       the same, with `.` when there is none
    -o,--out=write  these options take a value, which is written; `-n=` takes plain text
    -i:read>edit    with this option or word, one role becomes another; `-f:>state` adds one
    +state          the program does this whatever its operands; `+!rule` names a command rule
    --              options count after `--` too, since the program hands them on
    -               an option is a whole word after one dash, as in `-tags`, and never a bundle
    .py,.pyi        the files that `edit` rewrites in a folder

Some roles are the notation's own: `command` takes the rest as a command to run, `line` takes it
as shell code, `remote-command` and `remote-line` do so for a container or another machine, and
`task-or-command` may be either, as may `in-environment` after Hatch's `env:`. `skip` takes no
operand.

A table of rows in place of a row is a program with subcommands. There, `-` holds the options
that come before the subcommand, `` is for no subcommand and `*` for any other.
"""

from __future__ import annotations

from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.programs.roles import ROLES, TRAITS, edit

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
    "remote-command": lambda call, words: call.run_elsewhere(words[words[:1] == ["--"] :]),
    "remote-line": lambda call, words: ROLES["remote-shell"](call, " ".join(words)),
}
_HARMLESS_ROLES = {
    "state": "skip",
    "here": "skip",
    "install": "skip",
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
        call.builds = "build" in traits or "test" in traits
        for name, value in sorted(options.given, key=lambda o: self.valued.get(o[0]) != "cd"):
            if name in self.valued:
                ROLES[self.valued[name]](call, value)
        for trait in traits:
            if trait[0] == "!":
                call.hazards += [] if options.has("--dry-run") else [trait[1:]]
            else:
                TRAITS[trait](call)
        self._apply_to_operands(call, roles, options.operands)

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
    """For a program or script that no row lists. Any file among its arguments counts as read."""
    named = [arg for arg in args if "/" in arg or not call.is_folder(arg)]
    apply_row(call, "peek... +unknown -o=output --write,--fix,--in-place:peek>rewrite", named)
    if "--help" not in args:
        apply_row(call, "verb", args)


def find_row(table: Table, name: str) -> str | Table | None:
    """A key may list several names."""
    if " " in name:
        return None
    padded = f" {name} "
    return next((row for names, row in table.items() if padded in f" {names} "), None)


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
