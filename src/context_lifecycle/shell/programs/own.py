"""What `cl` itself writes and runs. Which of its commands are open is a rule, not decided here."""

from __future__ import annotations

from context_lifecycle.guard.safety.cl_commands import LOCATION_VARIABLES, ClArguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

_STORE_WRITERS = ("add", "ask", "record", "feedback", "promote", "route")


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
