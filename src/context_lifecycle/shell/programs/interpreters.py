"""Interpreters, and the plain cases of the code that they are handed."""

from __future__ import annotations

import re

from context_lifecycle.hooks.action import UNKNOWN
from context_lifecycle.shell.expand import with_home
from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.programs.rows import ROLES, apply_row
from context_lifecycle.shell.syntax import DOWNLOADED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

# The options that carry code, and the others that take a value.
_OPTIONS = {
    "perl": ("-e -E", "-I -M -m -F"),
    "ruby": ("-e", "-I -r -F"),
    "php": ("-r", "-d"),
    "node": ("-e --eval -p --print -pe", "-r --require --import --env-file --input-type"),
}
# Functions of those four languages, and the role of their first argument.
_FUNCTIONS = {
    "write": "writeFileSync writeFile appendFileSync appendFile createWriteStream truncateSync"
    " File.write IO.write file_put_contents FileUtils.touch",
    "read": "readFileSync readFile createReadStream File.read File.readlines file_get_contents",
    "delete": "unlinkSync unlink File.delete renameSync rename FileUtils.rm FileUtils.rm_f",
    "wipe": "rmSync rmdirSync FileUtils.rm_rf FileUtils.rm_r rmtree remove_tree",
    "mkdir": "mkdirSync FileUtils.mkdir_p",
    "shell": "execSync exec system shell_exec",
    "url": "fetch get",
}
# Strings are matched too, so that a call that is only quoted is passed over.
_STRING = r"""(?:"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|`[^`\n]{0,500}+`)"""
_CALL = (
    rf"(?<![\w])((?:File\.|FileUtils\.|IO\.)?\w++)[( ] ?(?:(?:my )?\$?\w+, ?)?({_STRING})"
    rf"(?:, ?({_STRING}))?|{_STRING}"
)


def _code(call: Call, inline: list[str], operands: list[str]) -> str:
    """The program's text, from an option, from standard input, or from a file just written."""
    code = "\n".join(inline) if inline else call.read(operands[0] if operands else "-")
    if code.lstrip().startswith(DOWNLOADED):
        call.hazards.append("run-download")
    call.shell.spend(steps=len(code) // 10)
    call.unknown()
    return code


def python(call: Call) -> None:
    args = call.args
    end = next(
        (
            i
            for i, a in enumerate(args)
            if a[:1] == "-" and a[1:].lstrip("IuBEsSOq")[:1] in ("c", "m")
        ),
        len(args),
    )
    attached = end < len(args) and args[end][1:].lstrip("IuBEsSOq")[1:]
    end += 1 if attached else 2
    options = Options(args[:end], "-c -m -W -X", stop=0)
    operands = options.operands + args[end:]
    if options.has("-m"):
        call.run([options.value("-m"), *operands])
    elif not options.has("-V --version -h"):
        code = _code(call, options.values("-c"), operands)
        if not options.has("-c"):
            apply_row(call, "peek...", operands[1:])
        if code != UNKNOWN:
            from context_lifecycle.shell.programs.python_code import read_python

            read_python(call, code)
        call.wraps = False


def interpreter(call: Call) -> None:
    carriers, others = _OPTIONS.get(call.name, _OPTIONS["node"])
    edits = call.name in ("perl", "ruby")
    # `-pi.bak` ends in a suffix, which must not be read as more options.
    in_place = [a for a in call.args if edits and re.match(r"-[pnlaw\d]*i", a)]
    options = Options([a for a in call.args if a not in in_place], f"{carriers} {others}", stop=0)
    if options.has("--test"):
        apply_row(call, "+test", [])
        return
    if options.has("-v --version") and not options.operands:
        return
    inline = options.values(carriers)
    code = _code(call, inline, options.operands)
    for word in options.operands[not inline :]:
        if in_place:
            call.write(word)
        else:
            call.peek(word)
    for name, first, second in re.findall(_CALL, code) if code != UNKNOWN else ():
        if name:
            _function(call, name, first[1:-1], second[1:-1])
    call.wraps = False


def _function(call: Call, name: str, first: str, second: str) -> None:
    if name in ("open", "File.open", "openSync", "fopen"):
        writes = first.startswith((">", "+<")) or second[:1] in ("w", "a")
        path = first.lstrip("<>+ ") or second
        ROLES["write" if writes else "read"](call, path)
        return
    if name.startswith(("rename", "copyFile")):
        call.run(["mv" if name[0] == "r" else "cp", first, second])
        return
    role = next((role for role, names in _FUNCTIONS.items() if name in names.split()), "text")
    computed = role != "shell" and ("$" in first or "#{" in first)
    ROLES[role](call, UNKNOWN if computed else with_home(first, call.shell))
