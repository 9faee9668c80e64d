"""Programs that search for files and act on them."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.entries import checkout_holding
from context_lifecycle.shell.disk import BULKY
from context_lifecycle.shell.paths import real
from context_lifecycle.shell.program_names import program_name
from context_lifecycle.shell.programs.find_expression import (
    ALWAYS,
    NAME_TESTS,
    PRINTERS,
    RUNNERS,
    Expression,
    holds,
)
from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.programs.xargs import run_each
from context_lifecycle.shell.state import Found

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.shell.call import Call

_MOST_VISITED = 3000


def _visit(call: Call, root: str, expression: Expression) -> None:
    """Try the expression on what is on disk, as far as is cheap."""
    lowest, deepest = expression.number("-mindepth", 0), expression.number("-maxdepth", 99)
    prunes = [leaf for leaf in expression.leaves if leaf.name == "-prune"]
    queue = [(root, "d" if call.is_folder(root) else "f", 0)]
    for path, kind, depth in queue:
        call.shell.spend(steps=len(expression.leaves) // 8)
        if depth >= lowest and holds(expression.root, path, kind) is not False:
            expression.root.reached.append(path)
        pruned = any(leaf.reached[-1:] == [path] for leaf in prunes)
        bulky = depth and os.path.basename(path) in BULKY
        if kind == "d" and depth < deepest and not (pruned or bulky) and len(queue) < _MOST_VISITED:
            for name, is_folder in call.shell.disk.names(call.path(path)):
                queue.append((f"{path.rstrip('/')}/{name}", "d" if is_folder else "f", depth + 1))


def offer(call: Call, root: str, paths: Sequence[str], *, by_name: bool) -> list[str]:
    """Mark search results. Files picked by name from a single folder were asked for."""
    asked_for = by_name and len({os.path.dirname(path) for path in paths}) == 1
    swept_from = "" if asked_for else real(call.path(root))
    for path in paths:
        found = call.shell.found[path] = Found(path)
        found.swept_from = swept_from
    return [call.shell.found[path] for path in paths]


def find(call: Call) -> None:
    args, roots = list(call.args), []
    while args and args[0][:1] == "-" and not args[0].strip("-EHLPXdsxfDO0123"):
        option = args.pop(0)
        if option in ("-f", "-D") and args:  # BSD's way to give a root; GNU's debugging
            roots += [args.pop(0)][: option == "-f"]
    start = next((i for i, a in enumerate(args) if a[:1] == "-" or a in ("(", "!")), len(args))
    printed: list[str] = []
    for root in [*roots, *args[:start]] or ["."]:
        call.shell.spend(steps=len(args) // 4)
        call.touch("list", root)
        printed += _search(call, root, Expression(args[start:]))
    call.output, call.wraps = "".join(path + "\n" for path in printed), False


def _search(call: Call, root: str, expression: Expression) -> list[str]:
    in_checkout = checkout_holding(real(call.path(root)), call.shell.places)
    if in_checkout and call.exists(root):
        _visit(call, root, expression)
    known = (*ALWAYS, *PRINTERS, *RUNNERS, "-type", "-delete", "-prune", *NAME_TESTS)
    tests = {leaf.name for leaf in expression.leaves}
    takes_all = not expression.names and tests.issubset(known)
    # What is not on disk yet, or lies outside the checkout, is stood for by the glob itself.
    stand_ins = [f"{root.rstrip('/')}/{name}" for name in expression.names or [UNKNOWN]]
    actions = [t for t in expression.leaves if t.name in (*RUNNERS, *PRINTERS, "-delete")]
    types = "".join(v for leaf in expression.leaves if leaf.name == "-type" for v in leaf.values)
    if any(f" {negation} -type " in " ".join(call.args) for negation in ("!", "-not")):
        types = ""
    printed: list[str] = []
    for action in actions or [expression.root]:
        paths = action.reached if tests.issubset(known) or expression.names else []
        paths = offer(call, root, paths or stand_ins, by_name=bool(expression.names))
        everything = takes_all and not tests & set(NAME_TESTS)
        removes = [*map(program_name, action.values[:1])] == ["rm"]
        # `-delete` leaves a folder that is not empty.
        takes_files = "f" in types or not types or ("d" in types and removes)
        if everything and takes_files and (action.name == "-delete" or removes):
            shallow = expression.number("-maxdepth", 99) < 2 and "-type" in tests
            call.delete(f"{root}/*", recursive=not shallow, manner="all")
        if action.name == "-delete":
            for path in paths:
                if types == "d":
                    call.delete(path, manner="tidy")
                else:
                    call.delete(path, recursive=not in_checkout)
        elif action.name in RUNNERS:
            if removes and not in_checkout:
                call.delete(stand_ins[0], recursive=True)
            run_each(call, action.values, "{}", paths)
        elif action.name == "-fprint":
            call.write("".join(action.values))
        else:
            printed += paths
    return printed


def fd(call: Call) -> None:
    runners = ("-x", "--exec", "-X", "--exec-batch")
    end = next((i for i, arg in enumerate(call.args) if arg in runners), len(call.args))
    options = Options(call.args[:end], "-e --extension -t --type -E --exclude -d --max-depth")
    extension = options.value("-e --extension")
    name = f"*.{extension}" if extension else f"*{''.join(options.operands[:1]).strip('^$*')}*"
    printed: list[str] = []
    for root in options.operands[1:] or ["."]:
        words = ["-name", name, "!", "-path", "*/.*"]
        printed += _search(call, root, Expression(words))
    call.output = "".join(path + "\n" for path in printed)
    if call.args[end + 1 :]:
        run_each(call, call.args[end + 1 :], "{}", printed)
