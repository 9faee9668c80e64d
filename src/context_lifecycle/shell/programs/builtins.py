"""Commands that change the shell's own state, or print something that can be known."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.entries import checkout_holding
from context_lifecycle.shell.lexer import unescape
from context_lifecycle.shell.options import Options
from context_lifecycle.shell.paths import real
from context_lifecycle.shell.syntax import UNSET
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call


def change_directory(call: Call) -> None:
    shell, checkout = call.shell, call.shell.places.checkout
    operands = Options(call.args).operands
    stack = list(shell.variables.get("DIRSTACK", ()))[-32:]
    word = "".join(operands[:1] or shell.values("HOME")[:1])
    if call.name == "popd":
        word = stack.pop() if stack else "."
    elif word == "-":
        word = "".join(shell.variables.get("OLDPWD", [UNKNOWN]))
    if call.name in ("pushd", "popd"):
        shell.assign("DIRSTACK", *stack, *[call.cwd] * (call.name == "pushd"))
    path = call.path(word)
    folder = UNKNOWN if path.startswith(UNKNOWN) and path != UNSET else os.path.normpath(path)
    if "-P" in call.args:
        folder = real(path)
    elif is_under(path, checkout) and folder[0] == "/" and not is_under(folder, checkout):
        folder = f"{checkout}/{os.path.relpath(folder, checkout)}"  # remembers that it climbed
    unsure = UNKNOWN in folder or shell.ran_opaque or "-e" in shell.variables
    missing = not unsure and not shell.disk.is_folder(folder)
    shell.stays_in = (shell.stays_in or call.cwd) if missing else ""
    shell.assign("OLDPWD", call.cwd)
    shell.assign(".", folder)
    call.output = ""


def echo(call: Call) -> None:
    args = call.args
    if call.name != "printf":
        flags = args[0] if args and args[0] in ("-n", "-e", "-E", "-ne", "-en", "-r") else ""
        text = " ".join(args[bool(flags) :])
        call.output = (unescape(text) if "e" in flags else text) + "\n" * ("n" not in flags)
        return
    if args[:1] == ["-v"] and args[1:]:
        call.shell.assign(args[1], UNKNOWN)
        return
    template, *values = args[args[:1] == ["--"] :] or [""]
    import re

    pieces = re.split(r"%[-\d.]{0,9}[a-z]", unescape(template))
    slots = len(pieces) - 1
    printed = []
    for start in range(0, max(len(values), 1), slots) if slots else [0]:
        call.shell.spend(len(template), 1 + slots // 10)
        filled = [*values[start : start + slots], *[""] * len(pieces)]
        printed += [piece + value for piece, value in zip(pieces, filled, strict=False)]
    call.output = "".join(printed)


def cat(call: Call) -> None:
    texts = []
    for word in Options(call.args).operands or ["-"]:
        texts.append(call.read(word))
        call.shell.spend(len(texts[-1]))
    call.output = "".join(texts)


def print_path(call: Call) -> None:
    word, suffix = [*Options(call.args).operands, "", ""][:2]
    if call.name == "pwd":
        call.output = call.cwd
    elif word.startswith(UNKNOWN) or word.endswith(UNKNOWN):
        return
    elif call.name == "dirname":
        call.output = os.path.dirname(word.rstrip("/")) or "."
    elif call.name == "basename":
        call.output = os.path.basename(word.rstrip("/")).removesuffix(suffix)
    else:
        call.output = real(call.path(word))
    call.output += "\n"


def look_up(call: Call) -> None:
    options = Options(call.args, stop=0)
    if call.name == "command" and not options.has("-v -V"):
        if options.operands:  # in this same shell, so that `command cd` counts
            call.output = call.shell.run_argv(options.operands, call.stdin)
        call.wraps = True
    elif options.operands:
        call.output = f"{UNKNOWN}/{options.operands[0]}\n"


def variables(call: Call) -> None:
    shell = call.shell
    options = Options(call.args, {"read": "-d -p -t -u", "set": "-o"}.get(call.name, ""))
    names = [name for name in options.operands if name.partition("=")[0].isidentifier()]
    lists = call.name in ("set", "export", "declare", "typeset")
    call.output = shell.environment() if lists and call.args in ([], ["-p"], ["-x"]) else ""
    if call.name in ("exit", "return"):
        shell.stays_in = ""
    elif call.name == "shift":
        shell.spend(steps=len(shell.values("@")) // 10)
        shell.assign("@", *shell.values("@")[1:])
    elif call.name == "set":
        if options.has("-e"):
            shell.assign("-e", "")
        if "pipefail" in options.values("-o"):
            shell.assign("-o pipefail", "")
        if options.before_dashes is not None:
            shell.assign("@", *options.operands)
    elif call.name == "read":
        line = (call.stdin or UNKNOWN).partition("\n")[0]
        values = line.split(None, max(len(names) - 1, 0))
        for name, value in zip(names, [*values, *[UNKNOWN] * len(names)], strict=False):
            shell.assign(name, value)
    else:
        for word in names:
            name, equals, value = word.partition("=")
            if equals or call.name == "unset" or options.has("-n") or "+x" in call.args:
                shell.assign(name, value if equals else UNSET)


def test(call: Call) -> None:
    call.output = ""
    for option, word in zip(call.args, call.args[1:], strict=False):
        if option in ("-e", "-f", "-s"):
            call.shell.tested.add(os.path.normpath(call.path(word)))
        elif option == "-d":  # what follows is run only if the folder is there
            call.shell.disk.make_folder(call.path(word))


def mktemp(call: Call) -> None:
    options = Options(call.args, "-p --suffix")
    template = "".join(options.operands[:1])
    folder = options.value("-p --tmpdir")
    if not folder and (not template or options.has("-t --tmpdir")):
        folder = "".join(call.shell.values("TMPDIR")) or "/tmp"
    name = os.path.join(folder, template or f"tmp.XXXX{len(call.shell.programs)}")
    name += options.value("--suffix")
    if options.has("-d --directory"):
        call.shell.disk.make_folder(call.path(name))
    if checkout_holding(real(call.path(name)), call.shell.places) and not options.has("-u"):
        call.write(name)
    call.output = name + "\n"


def kill(call: Call) -> None:
    if "-1" in call.args[1:] or (call.args[-1:] == ["1"] and "-0" not in call.args):
        call.hazards.append("stop-machine")


def print_variables(call: Call) -> None:
    names = Options(call.args).operands
    lines = (f"{value}\n" for name in names for value in call.shell.values(name))
    call.output = "".join(lines) if names else call.shell.environment()
