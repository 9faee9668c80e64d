"""Programs that turn their input into another program's arguments."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.entries import checkout_holding
from context_lifecycle.shell.paths import real
from context_lifecycle.shell.program_names import program_name
from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.state import Found

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.shell.call import Call


def run_each(call: Call, template: Sequence[str], marker: str, items: Sequence[str]) -> None:
    """Run a command with each item in place of the marker, or with all of them at its end."""
    stdin, call.stdin = call.stdin, None
    if not any(marker in word for word in template):
        call.run([*template, *items])
    elif template[-1] == marker and not any(marker in word for word in template[:-1]):
        call.run([*template[:-1], *items])
    else:
        for item in call.shell.passes(items):
            call.shell.spend(sum(len(w) + w.count(marker) * len(item) for w in template))
            call.run([item if w == marker else w.replace(marker, item) for w in template])
    call.stdin = stdin


def _is_everything(call: Call, items: Sequence[str]) -> bool:
    """Whether the paths take in every visible name of the working directory, as `*` does."""
    visible = {name for name, _ in call.shell.disk.names(call.cwd) if name[0] != "."}
    return len(visible) > 2 and visible <= {os.path.normpath(item) for item in items}


def xargs(call: Call) -> None:
    valued = (
        "-I -J -R -S -n -P -L -d -s -E -a -j --max-args --max-procs --delimiter --arg-file --jobs"
    )
    options = Options(call.args, valued, stop=0)
    template, marker = options.operands or ["echo"], options.value("-I -J", "{}")
    text = call.read(options.value("-a --arg-file", "-"))
    by_line = options.has("-I -i -0 --null -d --delimiter") or call.name == "parallel"
    items = text.splitlines() if by_line else text.split()
    if ":::" in template:
        split = template.index(":::")
        template, items = template[:split] or ["echo"], template[split + 1 :]
    items = [call.shell.found.get(item, item) for item in items]
    removes = program_name(template[0]) == "rm"
    if removes and not call.shell.is_sampled and _is_everything(call, items):
        call.delete("./*", recursive=Options(template[1:]).has("-r -R --recursive"), manner="all")
    if removes:  # a sweep outside the checkout takes a tree, whatever the flags
        for item in items:
            outside = not checkout_holding(real(call.path(item)), call.shell.places)
            if isinstance(item, Found) and outside:
                call.delete(item, recursive=True)
    run_each(call, template, marker or "{}", items or [UNKNOWN])
