"""Interpreters, and the plain cases of the code that they are handed."""

from __future__ import annotations

import re

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.shell.expand import with_home
from context_lifecycle.shell.options import Options
from context_lifecycle.shell.programs.databases import inline_code
from context_lifecycle.shell.programs.dispatch import agent_at
from context_lifecycle.shell.programs.rows import ROLES, apply_row, guess_from_arguments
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
    "delete": "unlinkSync unlink File.delete FileUtils.rm FileUtils.rm_f",
    "wipe": "rm rmSync rmdirSync FileUtils.rm_rf FileUtils.rm_r rmtree remove_tree",
    "mkdir": "mkdir mkdirSync FileUtils.mkdir_p",
    "shell": "execSync exec system shell_exec",
    "url": "fetch get",
}
# Strings and comments are matched too, so that a call that is only mentioned is passed over.
_STRING = r"""(?:"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|`[^`\n]{0,500}+`)"""
_ARGUMENT = rf"({_STRING}|\$?\w++(?=[,)]))"
_CALL = (
    rf"(?<![\w$])(?:(\$?\w++) ?= ?({_STRING})(?! ?[+.])"
    rf"|((?:File\.|FileUtils\.|IO\.)?\w++)[( ] ?(?:my )?{_ARGUMENT}"
    rf"(?:, ?{_ARGUMENT})?(?:, ?{_ARGUMENT})?)|{_STRING}|(?<!\S)(?://|# ).*"
)
_HOME = r"""(?:\bos|require\(['"][\w:]+['"]\))\.homedir\(\)|process\.env\.HOME\b|Dir\.home\b"""
_HOME += r"""|\$?ENV[\[{]['"]?HOME['"]?[\]}]"""
_PRINTS_VARIABLE = (
    r"(?m)(?:^|; ?)(?:print|console\.log|puts|echo)[( ](?:os\.)?"
    r"""(?:process\.env\.|environ(?:\.get)?[\[(]|getenv\(|\$?ENV[\[{])['"]?(\w++)['"\])}]*+(?:;|$)"""
)
_PLAIN = r"""['"]([\w~./-]{1,200}+)['"]"""
# Ways to spell a path without one string, and the string that they come to.
_PATH_SPELLINGS = (
    (_HOME, "'~'"),
    (rf"{_PLAIN} ?[+.] ?{_PLAIN}", r"'\1\2'"),
    (rf"\b(?:path|File)\.(?:join|resolve)\({_PLAIN}, ?{_PLAIN}\)", r"'\1/\2'"),
)


def _code(call: Call, inline: list[str], operands: list[str]) -> str:
    """Returns the program's text, from an option, standard input, or a file just written."""
    code = "\n".join(inline) if inline else call.read(operands[0] if operands else "-")
    if code.lstrip().startswith(DOWNLOADED):
        call.hazards.append("run-download")
    call.shell.spend(steps=len(code) // 10)
    call.unknown()
    for name in re.findall(_PRINTS_VARIABLE, code) if "env" in code.lower() else ():
        call.output += "".join(call.shell.values(name))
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
        mark = call.shell.mark()
        if "/" in call.argv[0]:
            call.shell.assign("VIRTUAL_ENV", call.path(call.argv[0]).rpartition("/bin/")[0])
        call.run([options.value("-m"), *operands])
        call.shell.restore(mark)
    elif operands and not options.has("-c") and agent_at(call, operands[0]):
        call.run(operands)
    elif not options.has("-V --version -h"):
        code = _code(call, options.values("-c"), operands)
        if not options.has("-c"):
            guess_from_arguments(call, operands[1:])
        if code != UNKNOWN:
            from context_lifecycle.shell.programs.python_code import read_python

            read_python(call, code)
            inline_code(call, code)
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
    for word in options.values("--env-file"):
        ROLES["load"](call, word)
    if options.operands and not inline and agent_at(call, options.operands[0]):
        call.run(options.operands)
        return
    code = _code(call, inline, options.operands)
    for word in options.operands[not inline :]:
        if in_place:
            call.write(word)
        else:
            call.peek(word)
    if code != UNKNOWN:
        _read_calls(call, code)
        inline_code(call, code)
    call.wraps = False


def _read_calls(call: Call, code: str) -> None:
    for pattern, string in _PATH_SPELLINGS:
        code = re.sub(pattern, string, code)
    strings: dict[str, str] = {}
    spawns = (
        call.name in ("perl", "ruby", "php") or "child_process" in code
    )  # else `exec` is a match
    for variable, text, name, *arguments in re.findall(_CALL, code):
        if variable:
            strings[variable] = text[1:-1]
        elif name and (name != "exec" or spawns):
            arguments = [word for word in arguments if word]
            if name == "open" and len(arguments) > 1 and arguments[0][0] not in "\"'`":
                del arguments[0]  # Perl's handle
            values = [w[1:-1] if w[0] in "\"'`" else strings.get(w, UNKNOWN) for w in arguments]
            _function(call, name, *[*values, ""][:2])


def _function(call: Call, name: str, first: str, second: str) -> None:
    if name in ("open", "File.open", "openSync", "fopen"):
        writes = first.startswith((">", "+<")) or second[:1] in ("w", "a")
        path = first.lstrip("<>+ ") or second
        ROLES["write" if writes else "read"](call, path)
        return
    if name.startswith(("rename", "copyFile", "cpSync")):
        call.run(["mv" if name[0] == "r" else "cp", "--", first, second])
        return
    role = next((role for role, names in _FUNCTIONS.items() if name in names.split()), "text")
    computed = role != "shell" and ("$" in first or "#{" in first)
    ROLES[role](call, UNKNOWN if computed else with_home(first, call.shell))
