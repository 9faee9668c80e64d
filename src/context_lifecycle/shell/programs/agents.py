"""An agent's client. Most ways to run one start an agent; the clients spell the others alike."""

from __future__ import annotations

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
