"""What a pipeline shows of variables: their values, or only their names or a count."""

from __future__ import annotations

import re

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.shell.options import SHOWS_NO_LINES, Options, program_name
from context_lifecycle.shell.state import suggests_credential
from context_lifecycle.shell.syntax import CREDENTIAL, VARIABLES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.shell.syntax import Node

_GREPS = ("grep", "egrep", "fgrep", "rg")
_WHOLE_LINES = ("cat", "sort", "uniq", "head", "tail", *_GREPS)
_RUN_ELSEWHERE = ("ssh", "docker", "podman", "kubectl")
# A search for all of such a service's variables finds its password among them.
_SERVICES = ("AWS", "DB", "DATABASE", "POSTGRES", "MYSQL", "MONGO", "SMTP", "STRIPE", "JWT")
_GREP_VALUES = "-e --regexp -m -A -B -C -f -g"
_NAME = r"(?:\[(?:\^=[^]]*|\^#=|(?:\[:(?:upper|lower|alpha|alnum|digit):\]|[\w-])+)\]|\\w|\w)"
_ONLY_A_NAME = rf"\^(?:{_NAME}(?:[*+]|\\\+)?)++(?:=|\(\?==\))?"
# `s/=.*/=hidden/`, and `s/^\([^=]*\)=.*/\1/`.
_DROPS_VALUES = (
    r"s([/|#])=\.[*+]\$?\1[^&\\]*?\1[gp]*",
    rf"s([/|#])\^?\\?\((?:{_NAME}[*+]?)*=\\?\)\.[*+]\$?\1\\1[^&\\]*?\1[gp]*",
    rf"s([/|#])\^?\\?\((?:{_NAME}[*+]?)+\\?\)=\.[*+]\$?\1\\1[^&\\]*?\1[gp]*",
)
_DROPS_LINES = r"/[^/]*/!?d"
_PRINTS_NAMES = r"""[^{};\n]*\{\s*print\s+\$1\s*(?:,?\s*(?:"[^"]*"|length\(\$2\))\s*)*;?\s*\}\s*"""
_SPLITS_AT_EQUALS = r'^BEGIN *\{ *FS *= *"=" *;? *\}'
_LONGEST_SCRIPT = 200


def what_is_shown(stages: Sequence[Node]) -> str:
    """Tells what shows of the first stage's input: a `count`, its `names`, or else nothing."""
    for stage in stages:
        argv = _words(stage)
        if argv[:1] and argv[0] in _RUN_ELSEWHERE:  # what counts is the command that it ends in
            words = " ".join(argv).split()
            argv = words[next((i for i, w in enumerate(words) if w in _WHOLE_LINES), 0) :]
        name = program_name(argv[0]) if argv else ""
        if shown := _reduces(name, argv[1:]):
            return shown
        saves = any(r.operator != "<" and r.descriptor != "2" for r in stage.redirects)
        if saves or not _keeps_lines(name, argv[1:]):
            break
    return ""


def filtered(name: str, args: list[str], text: str) -> str:
    """Returns what a filter leaves of the credentials in a text; nothing if it shows none."""
    shown, program = _reduces(name, args), " ".join(args)
    if shown == "count" or (name in ("jq", "yq") and re.search(r"\b(?:keys|length)", program)):
        return ""
    lines = [line for line in text.splitlines() if f"={CREDENTIAL}" in line or VARIABLES in line]
    if not lines:
        return CREDENTIAL
    options = Options(args, _GREP_VALUES)
    sought = re.findall(r"\w+", " ".join(options.values("-e --regexp") or options.operands[:1]))
    if shown or not sought or name not in (*_GREPS, "jq"):
        return "" if shown else "\n".join(lines)
    is_inverted = options.has("-v --invert-match")
    if not lines[0].startswith(VARIABLES):
        found = re.compile("|".join(sought), re.IGNORECASE if options.has("-i") else 0).search
        return "\n".join(line for line in lines if bool(found(line)) != is_inverted)
    if is_inverted:
        return lines[0]
    picks_all = name == "jq" and (sought[0] == "value" or "Env" in sought)
    picks_one = any(suggests_credential(w) or w.upper().strip("_") in _SERVICES for w in sought)
    return VARIABLES + CREDENTIAL if picks_all or picks_one else ""


def _words(stage: Node) -> list[str]:
    parts = [part for word in stage.words for part in word]
    if stage.kind != "simple" or any(part.kind not in ("text", "parameter") for part in parts):
        return []
    return ["".join(p.text if p.kind == "text" else UNKNOWN for p in w) for w in stage.words]


def _keeps_lines(name: str, args: list[str]) -> bool:
    """Tells whether each line that it passes on still begins with its name."""
    options = Options(args, "-e -n" if name in ("head", "tail") else "-e")
    cuts = options.has("-o --only-matching --output -c --bytes -r --replace -z")
    return name in _WHOLE_LINES and not cuts and not (name == "uniq" and options.operands[1:])


def _reduces(name: str, args: list[str]) -> str:
    if name == "wc":
        return "count"
    if name in _GREPS:
        options = Options(args, _GREP_VALUES)
        if options.has(SHOWS_NO_LINES):
            return "count"
        patterns = options.values("-e --regexp") or options.operands[:1]
        is_safe = options.has("-o --only-matching") and _all_fit(patterns, _ONLY_A_NAME)
    elif name == "cut":
        options = Options(args, "-d -f --delimiter --fields")
        chosen = options.value("-d --delimiter"), options.values("-f --fields")
        is_safe = chosen == ("=", ["1"]) and not options.has("--complement")
    elif name == "awk":
        options = Options(args, "-F -v")
        program = "".join(options.operands[:1])
        body = re.sub(_SPLITS_AT_EQUALS, "", program[:_LONGEST_SCRIPT])
        is_split = options.value("-F") == "=" or body != program
        is_safe = is_split and len(program) < _LONGEST_SCRIPT and _all_fit([body], _PRINTS_NAMES)
    elif name == "sed":
        options = Options(args, "-e --expression")
        scripts = options.values("-e --expression") or options.operands[:1]
        steps = [step.strip() for script in scripts for step in script.split(";")]
        edits = [step for step in steps if step and not re.fullmatch(_DROPS_LINES, step)]
        is_safe = _all_fit(edits[:1], *_DROPS_VALUES)
    else:
        return ""
    return "names" if is_safe else ""


def _all_fit(texts: Sequence[str], *patterns: str) -> bool:
    return bool(texts) and all(
        len(text) < _LONGEST_SCRIPT and any(re.fullmatch(pattern, text) for pattern in patterns)
        for text in texts
    )


def has_one_line_values(text: str) -> bool:
    """The later lines of a longer value have no name before them, so they would be shown whole."""
    for line in map(str.strip, text.splitlines()):
        name, equals, value = line.partition("=")
        quote = value.lstrip()[:1]
        if line.startswith("#"):
            continue
        if ":" in name or (not equals and any(len(word) >= 20 for word in line.split())):
            return False
        is_open = quote in ("'", '"', "`") and value.replace(f"\\{quote}", "").count(quote) < 2
        if is_open or line.endswith("\\") or ("-----BEGIN" in line and "-----END" not in line):
            return False
    return True
