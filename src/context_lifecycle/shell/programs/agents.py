"""What the agents' clients and `cl` itself do. A rule decides which `cl` commands are open."""

from __future__ import annotations

from context_lifecycle.guard.safety.cl_commands import LOCATION_VARIABLES, ClArguments
from context_lifecycle.shell.programs.rows import apply_row, find_row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call
    from context_lifecycle.shell.programs.rows import Table

_LOOKS = " list ls get show status validate view search paths"
# What could turn hooks off, such as `config set` or `plugin disable`, is left out.
_OWN_SUBCOMMANDS: Table = {
    "help version doctor models stats completion completions about agents export": "",
    "--version -v -V --list-models --list-extensions --list-sessions": "",
    "update upgrade install logout": "+state",
    "mcp": {f"{_LOOKS} debug": "", "add add-json remove rm login logout auth": "+state"},
    "plugin plugins extension extensions skill skills": {
        _LOOKS: "",
        "install add update": "+state",
        "marketplace": {_LOOKS: "", "add update": "+state"},
    },
    "auth providers": {_LOOKS: "", "login logout": "+state"},
    "login": {"status": "", "": "+state"},
    "config features session sessions agent": {_LOOKS: ""},
    "debug": {"config paths models skill": ""},
    "execpolicy": {"check": ""},
}
_STORE_WRITERS = ("add", "ask", "record", "feedback", "promote", "route")


def client(call: Call) -> None:
    if call.shell.may_start_client or _asks_for_help(call.args):
        return
    row: str | Table | None = _OWN_SUBCOMMANDS
    words = iter(call.args)
    while row is not None and not isinstance(row, str):
        word = next(words, "")
        row = find_row(row, "" if word == "--json" else word)
    if row is None or {"-p", "--print", "--prompt"}.intersection(words):
        call.hazards.append("start-client")
        call.unknown()
    else:
        apply_row(call, row, [])


def _asks_for_help(args: list[str]) -> bool:
    """After another option, `--help` may be that option's value."""
    first_option = next((arg for arg in args if arg.startswith("-")), "")
    return first_option in ("--help", "-h")


def cl(call: Call) -> None:
    shell = call.shell
    if call.argv[0].startswith("context_lifecycle.hook"):
        call.args.insert(0, "hook")
    call.name = "cl"
    call.changed_variables = tuple(v for v in LOCATION_VARIABLES if v in shell.variables)
    line = ClArguments(call.args)
    for file in line.values("--output", "-o") if line.command == "report" else ():
        call.write(file)
    if line.values("--fix") or line.command.endswith(_STORE_WRITERS):
        for store in line.values("--store"):
            call.write(store, inside=())
    if line.command == "run":
        call.unknown(routine=True)
        before, shell.may_start_client = shell.may_start_client, bool(line.values("--handoff"))
        call.run(line.operands)
        shell.may_start_client = before
    for code in line.values("--validate"):
        call.run_text(code)
    call.wraps = False
