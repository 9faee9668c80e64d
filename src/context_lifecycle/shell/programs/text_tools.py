"""Programs that search, filter or edit text: `grep`, `ls`, `sed`, `awk` and `patch`."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.shell.options import Options
from context_lifecycle.shell.paths import real
from context_lifecycle.shell.programs.rows import Row
from context_lifecycle.shell.state import Found

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from context_lifecycle.shell.call import Call

_SEARCH = (
    "-e,--regexp=pattern -f,--file=read -e,--regexp,-f,--file:pattern>skip"
    " -A,-B,-C,-m,--max-count,--context,--after-context,--before-context="
)
_GREP = (
    f"pattern scan...=. {_SEARCH} -d,-D= --include=names"
    " -r,-R,--recursive,--dereference-recursive:scan>search +searches"
)
_RIPGREP = (
    f"pattern search...=. {_SEARCH} -g,--glob,--iglob=names"
    " -t,-T,--type,--type-not,--type-add,-r,--replace,-j,-M,-d,-E,--max-depth,--color,--sort="
    " --files,--type-list:pattern>skip --files,--type-list:search>list +searches"
)
_LONGEST_SCRIPT = 2000  # that is searched for the files that it names
# Addresses, substitutions and inserted text are matched so that what they hold is passed over.
_SED_COMMAND = (
    r"/(?:\\.|[^/\\\n])*+/|[sy](.)(?:(?:\\.|(?!\1).)*+\1){2}[gpiImMe\d]*|[aic#](?:\\\n|.)*"
    r"|[:btT][^;\n]*|([wWrR]) *(.+)"
)
_AWK_WRITE = r'\bprintf?\b(?:[^;{}">\n]|"[^"\n]{0,200}"){0,200}+>>? *"([^"]+)"'


def grep(call: Call) -> None:
    row = Row(_GREP if call.name.endswith("grep") else _RIPGREP)
    options = row.parse(call.args)
    row.apply(call, options)
    patterns = options.values("-e --regexp") or options.operands[:1]
    paths = options.operands[not options.has("-e --regexp -f --file --files") :]
    if options.has("-l -L --files-with-matches --files"):
        globs = [glob for glob in options.values("--include -g --glob") if ".env" in glob]
        name = next((glob for glob in globs if glob[0] != "!"), UNKNOWN)
        found = [f"{p}/{name}" if call.is_folder(p) else p for p in paths or ["."]]
        call.output = "\n".join(found) + "\n"
    elif not paths and call.stdin and call.shell.found and not options.has("-o -c -n -q -f"):
        call.output = _matching(call.stdin, "|".join(patterns), options) or call.output


def _matching(lines: str, pattern: str, options: Options) -> str:
    """Filters a list of paths, if the pattern is too plain to be slow or to differ by dialect."""
    import re

    pattern = pattern.replace("\\|", "|")
    if len(pattern) > 200 or not re.fullmatch(r"(?:[\w/^$|. -]|\\[./])+", pattern):
        return ""
    search = re.compile(pattern, re.IGNORECASE if options.has("-i") else 0).search
    inverted = options.has("-v --invert-match")
    kept = [one for one in lines.splitlines() if UNKNOWN in one or bool(search(one)) != inverted]
    return "\n".join(kept) + "\n"


def ls(call: Call) -> None:
    options = Options(call.args, "-I -w --ignore")
    words = options.operands or ["."]
    for word in words:
        call.touch("list", word)
    if options.has("-l -R"):
        return
    if options.has("-d") or not any(map(call.is_folder, words)):
        call.output = "\n".join(words) + "\n"
    elif len(words) == 1 and call.shell.pipelines:
        names = [name for name, _ in call.shell.disk.names(call.path(words[0]))]
        shown = [name for name in names if name[0] != "." or options.has("-a -A")]
        for name in shown:
            found = call.shell.found[name] = Found(name)
            found.swept_from, found.by_glob = real(call.path(words[0])), True
        call.output = "".join(name + "\n" for name in shown) or UNKNOWN


def base64(call: Call) -> None:
    options = Options(call.args, "-w -o -i")
    call.write(options.value("-o"))
    text = call.read(options.value("-i") or [*options.operands, "-"][0])
    if options.has("-d -D --decode") and UNKNOWN not in text:
        from binascii import a2b_base64

        try:
            call.output = a2b_base64(text).decode(errors="replace").replace("\0", "")
        except ValueError:
            call.output = UNKNOWN


def _find_all(pattern: str, script: str) -> list[Any]:
    import re

    return re.findall(pattern, script[:_LONGEST_SCRIPT])


def _is_suffix(word: str) -> bool:
    is_dotted = word[:1] in "._" and word[1:].replace(".", "").replace("-", "").isalnum()
    return is_dotted or word in ("", "~", "bak", "backup", "orig")


def sed(call: Call) -> None:
    args: list[str] = []
    in_place, backup = False, ""
    for previous, arg in zip(["", *call.args], call.args, strict=False):
        letters, found, suffix = arg.replace("I", "i", arg[:1] == "-").partition("i")
        if arg.startswith("--in-place"):
            in_place, backup = True, arg.partition("=")[2]
        elif found and letters[:1] == "-" and not letters[1:].strip("nErsuzal"):
            in_place, backup = True, suffix
        elif in_place and previous[:1] + previous[-1:] in ("-i", "-I") and _is_suffix(arg):
            backup = arg  # BSD's takes it as a word of its own, which may be empty
        else:
            args.append(arg)
    options = Options(args, "-e --expression -f --file -l")
    scripts, files = options.values("-e --expression"), options.operands
    if not options.has("-e --expression -f --file"):
        scripts, files = files[:1], files[1:]
    for script in scripts:
        if script[:1] == "s" and script[1:2]:
            call.shell.sought.append(script[2:].partition(script[1])[0])
        elif script.endswith("/d"):
            call.shell.sought.append(script)
        if any(mark in script.lower() for mark in ("w ", "r ")) and len(script) < _LONGEST_SCRIPT:
            for _, command, path in _find_all(_SED_COMMAND, script):
                call.touch("write" if command in "wW" else "read", path)
    for word in options.values("-f --file"):
        call.read(word)
    for word in files:
        if not in_place:
            call.read(word)
        elif not call.is_folder(word):
            call.write(word)
            if backup:
                call.write(word + backup)


def awk(call: Call) -> None:
    options = Options(call.args, "-F -v -f -i --include --file", stop=0)
    operands = options.operands
    program = "" if options.has("-f --file") or not operands else operands.pop(0)
    for word in options.values("-f --file"):
        call.read(word)
    for word in operands:
        if "=" not in word:
            (call.write if "inplace" in options.values("-i --include") else call.read)(word)
    if ">" in program:
        for path in _find_all(_AWK_WRITE, program):
            call.write(path)
    if "system" in program:
        call.unknown()
        for code in _find_all(r'system\("([^"]+)"\)', program):
            call.run_text(code)


def apply_diff(call: Call, source: str, strip: str, *, dry_run: bool) -> None:
    """Records the files that a unified diff changes, when it can be read."""
    from context_lifecycle.shell.patch import diff_paths

    text = call.read(source)
    if dry_run:
        return
    if source != "-":
        text = call.shell.disk.text(call.path(source))
    paths = diff_paths(text, int(strip) if strip in tuple("0123456789") else 1)
    for path in paths:
        call.write(path)
    if not paths:
        call.change_state(".")


def patch(call: Call) -> None:
    options = Options(call.args, "-p --strip -i --input -d --directory -o --output -r -F")
    call.enter(options.value("-d --directory", "."))
    dry_run = options.has("--dry-run -C --check")
    target = options.value("-o --output") or "".join(options.operands[:1])
    source = options.value("-i --input") or [*options.operands[1:], "-"][0]
    apply_diff(call, source, options.value("-p --strip"), dry_run=dry_run or bool(target))
    if not dry_run:
        call.write(target)


def apply_patch(call: Call) -> None:
    from context_lifecycle.shell.patch import read_patch

    text = call.args[0] if call.args else call.stdin or UNKNOWN
    effects, added = read_patch(text, cwd=call.cwd, places=call.shell.places)
    call.shell.spend(len(text), len(effects))
    for effect in effects:
        call.shell.record(effect)
    call.shell.added_text.append(added)
    call.shell.sought.append(text)
    if not effects:
        call.unknown()
