"""Programs whose output often feeds `xargs` or a shell."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.shell.paths import real
from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.programs.rows import Row
from context_lifecycle.shell.state import Found

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

_SEARCH = (
    "-e,--regexp=pattern -f,--file=read -e,--regexp,-f,--file:pattern>skip"
    " -A,-B,-C,-m,--max-count,--context,--after-context,--before-context="
)
_GREP = (
    f"pattern scan...=. {_SEARCH} -d,-D= --include=names"
    " -r,-R,--recursive,--dereference-recursive:scan>search"
)
_RIPGREP = (
    f"pattern search...=. {_SEARCH} -g,--glob,--iglob=names"
    " -t,-T,--type,--type-not,--type-add,-r,--replace,-j,-M,-d,-E,--max-depth,--color,--sort="
    " --files,--type-list:pattern>skip --files,--type-list:search>list"
)


def grep(call: Call) -> None:
    row = Row(_GREP if call.name.endswith("grep") else _RIPGREP)
    options = row.parse(call.args)
    row.apply(call, options)
    patterns = options.values("-e --regexp") or options.operands[:1]
    paths = options.operands[not options.has("-e --regexp -f --file --files") :]
    if options.has("-l -L --files-with-matches --files"):
        found = [f"{p}/{UNKNOWN}" if call.is_folder(p) else p for p in paths or ["."]]
        call.output = "\n".join(found) + "\n"
    elif not paths and call.stdin and call.shell.found and not options.has("-o -c -n -q -f"):
        call.output = _matching(call.stdin, "|".join(patterns), options) or call.output


def _matching(lines: str, pattern: str, options: Options) -> str:
    """Filter a list of paths, if the pattern is too plain to be slow or to differ by dialect."""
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
