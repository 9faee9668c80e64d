"""`chmod`."""

from __future__ import annotations

from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.state import Found

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call


def chmod(call: Call) -> None:
    dashed = [arg for arg in call.args if arg[:1] == "-" and arg[1:2] in tuple("rwxX")]
    options = Options([arg for arg in call.args if arg not in dashed])
    words = options.operands
    mode = dashed[0] if dashed else "" if options.has("--reference") or not words else words.pop(0)
    call.output = ""
    for word in words:
        is_folder = call.is_folder(word)
        if options.has("-R --recursive"):
            call.tree("write", word, manner="metadata")
        elif (is_folder or isinstance(word, Found)) and _keeps(mode, "rwx" if is_folder else "rw"):
            call.write(word, manner="tidy")
        else:
            call.write(word, manner="metadata")


def _keeps(mode: str, rights: str) -> bool:
    """Whether the owner keeps these rights."""
    if mode.isdigit():
        return mode[-3:-2] in (("7",) if "x" in rights else ("6", "7"))
    for clause in mode.split(","):
        change = clause.lstrip("ugoa")
        whom = clause.removesuffix(change)
        if whom and not set(whom) & set("ua"):
            continue
        if change[:1] == "=" and not set(rights) <= set(change.lower()):
            return False
        if not change or set(rights) & set(change.partition("-")[2].lower()):
            return False
    return True
