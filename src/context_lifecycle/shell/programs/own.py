"""What `cl` itself writes and runs. Which of its commands are open is a rule, not decided here."""

from __future__ import annotations

from context_lifecycle.guard.safety.cl_commands import LOCATION_VARIABLES
from context_lifecycle.shell.programs.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

_VALUED = (
    "--validate --store --output -o --handoff --session --task --summary --next --tried --avoid"
    " --blocker --evidence --grace"
)
_STORE_WRITERS = ("add", "ask", "record", "feedback", "promote", "route")


def cl(call: Call) -> None:
    shell = call.shell
    if call.argv[0].startswith("context_lifecycle.hook"):
        call.args.insert(0, "hook")
    call.name = "cl"
    call.changed_variables = tuple(v for v in LOCATION_VARIABLES if v in shell.variables)
    command = call.args[:1]
    options = Options(call.args[1:], _VALUED, stop=0 if command == ["run"] else None)
    if command == ["report"]:
        call.write(options.value("--output -o"))
    elif command in (["memory"], ["lesson"], ["role"]):
        if options.has("--fix") or any(word in _STORE_WRITERS for word in options.operands[:1]):
            call.write(options.value("--store"), inside=())
    elif command == ["run"]:
        call.unknown(routine=True)
        if not options.has("--handoff"):  # one among the child's arguments does not count
            call.args = call.args[: len(call.args) - len(options.operands)]
        before, shell.may_start_client = shell.may_start_client, options.has("--handoff")
        call.run(options.operands)
        shell.may_start_client = before
    for code in options.values("--validate"):
        call.run_text(code)
    call.wraps = False
