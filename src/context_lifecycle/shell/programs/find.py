"""Programs that turn a search, or their input, into another program's arguments."""

from __future__ import annotations

import os

from context_lifecycle.hooks.action import UNKNOWN
from context_lifecycle.hooks.guards.entries import checkout_holding, name_matches
from context_lifecycle.shell.disk import BULKY
from context_lifecycle.shell.paths import real
from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.state import Found
from context_lifecycle.shell.syntax import check_depth

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.shell.call import Call

_MOST_VISITED = 3000
_RUNNERS = ("-exec", "-execdir", "-ok", "-okdir")
_PRINTERS = ("-print", "-print0", "-printf", "-ls", "-fprint")
_NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename")
_BARE = (
    "-delete",
    "-print",
    "-print0",
    "-ls",
    "-prune",
    "-empty",
    "-depth",
    "-quit",
    "-xdev",
    "-true",
    "-false",
    "-follow",
    "-mount",
    "-executable",
    "-readable",
    "-writable",
)
_ALWAYS = ("-maxdepth", "-mindepth", "-depth", "-xdev", "-true", "-follow", "-mount", "-regextype")


class _Term:
    """A test, an action or an operator of a `find` expression."""

    def __init__(self, name: str, values: Sequence[str] = (), terms: Sequence[_Term] = ()) -> None:
        self.name, self.values, self.terms = name, values, terms
        self.reached: list[str] = []


class _Expression:
    def __init__(self, words: list[str]) -> None:
        self._words = words[::-1]
        self.leaves: list[_Term] = []
        self.names: list[str] = []  # the globs that select, as opposed to those that exclude
        self.root = self._any(0, negated=False)

    def _any(self, depth: int, *, negated: bool) -> _Term:
        check_depth(depth)
        choices: list[list[_Term]] = [[]]
        flip = False
        while self._words and (word := self._words.pop()) != ")":
            if word in ("-o", "-or", ","):
                choices.append([])
            elif word in ("!", "-not"):
                flip = not flip
            elif word not in ("-a", "-and"):
                if word == "(":
                    term = self._any(depth + 1, negated=negated != flip)
                else:
                    term = self._leaf(word, negated=negated != flip)
                choices[-1].append(_Term("not", terms=[term]) if flip else term)
                flip = False
        return _Term("any", terms=[_Term("all", terms=choice) for choice in choices])

    def _leaf(self, name: str, *, negated: bool) -> _Term:
        values = []
        if name in _RUNNERS:
            while self._words and (word := self._words.pop()) not in (";", "+"):
                values.append(word)
        elif name not in _BARE and self._words:
            values.append(self._words.pop())
        excludes = negated or self._words[-2:] == ["-o", "-prune"]
        if name in _NAME_TESTS and values and not excludes and values[0].strip("*"):
            self.names.append(
                values[0].rstrip("/*").rpartition("/")[2] if "/" in values[0] else values[0]
            )
        self.leaves.append(_Term(name, values))
        return self.leaves[-1]

    def number(self, name: str, default: int) -> int:
        given = [leaf.values[0] for leaf in self.leaves if leaf.name == name and leaf.values]
        return int(given[0]) if given and given[0].isdecimal() and len(given[0]) < 6 else default


def _holds(term: _Term, path: str, kind: str) -> bool | None:
    """None where it depends on more than the name and the type."""
    name, value = term.name, "".join(term.values[:1])
    if name in ("any", "all"):
        unsure = False
        for inner in term.terms:
            result = _holds(inner, path, kind)
            if result is (name == "any"):
                return result
            unsure |= result is None
        return None if unsure else name == "all"
    if name == "not":
        result = _holds(term.terms[0], path, kind)
        return None if result is None else not result
    if name in _NAME_TESTS:
        subject = os.path.basename(path) if name in ("-name", "-iname") else path
        return name_matches(
            *((subject.lower(), value.lower()) if name[1] == "i" else (subject, value))
        )
    if name == "-type":
        return kind in value
    term.reached.append(path)
    return True if name in (*_ALWAYS, *_PRINTERS, "-prune", "-delete") else None


def _visit(call: Call, root: str, expression: _Expression) -> None:
    """Try the expression on what is on disk, as far as is cheap."""
    lowest, deepest = expression.number("-mindepth", 0), expression.number("-maxdepth", 99)
    prunes = [leaf for leaf in expression.leaves if leaf.name == "-prune"]
    queue = [(root, "d" if call.is_folder(root) else "f", 0)]
    for path, kind, depth in queue:
        call.shell.spend(steps=len(expression.leaves) // 8)
        if depth >= lowest and _holds(expression.root, path, kind) is not False:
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
    args = call.args[call.args[:1] in (["-L"], ["-H"], ["-P"], ["-E"]) :]
    start = next((i for i, a in enumerate(args) if a[:1] == "-" or a in ("(", "!")), len(args))
    printed: list[str] = []
    for root in args[:start] or ["."]:
        call.shell.spend(steps=len(args) // 4)
        call.touch("list", root)
        printed += _search(call, root, _Expression(args[start:]))
    call.output, call.wraps = "".join(path + "\n" for path in printed), False


def _search(call: Call, root: str, expression: _Expression) -> list[str]:
    in_checkout = checkout_holding(real(call.path(root)), call.shell.places)
    if in_checkout and call.exists(root):
        _visit(call, root, expression)
    known = (*_ALWAYS, *_PRINTERS, *_RUNNERS, "-type", "-delete", "-prune", *_NAME_TESTS)
    tests = {leaf.name for leaf in expression.leaves}
    takes_all = not expression.names and tests.issubset(known)
    # What is not on disk yet, or lies outside the checkout, is stood for by the glob itself.
    stand_ins = [f"{root.rstrip('/')}/{name}" for name in expression.names or [UNKNOWN]]
    actions = [t for t in expression.leaves if t.name in (*_RUNNERS, *_PRINTERS, "-delete")]
    printed: list[str] = []
    for action in actions or [expression.root]:
        paths = action.reached if tests.issubset(known) or expression.names else []
        paths = offer(call, root, paths or stand_ins, by_name=bool(expression.names))
        everything = takes_all and not tests & set(_NAME_TESTS)
        if everything and (action.name == "-delete" or action.values[:1] == ["rm"]):
            shallow = expression.number("-maxdepth", 99) < 2 and "-type" in tests
            call.delete(f"{root}/*", recursive=not shallow, manner="all")
        if action.name == "-delete":
            for path in paths:
                call.delete(path, recursive=not in_checkout)
        elif action.name in _RUNNERS:
            if action.values[:1] == ["rm"] and not in_checkout:
                call.delete(stand_ins[0], recursive=True)
            run_each(call, action.values, "{}", paths)
        elif action.name == "-fprint":
            call.write("".join(action.values))
        else:
            printed += paths
    return printed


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


def fd(call: Call) -> None:
    runners = ("-x", "--exec", "-X", "--exec-batch")
    end = next((i for i, arg in enumerate(call.args) if arg in runners), len(call.args))
    options = Options(call.args[:end], "-e --extension -t --type -E --exclude -d --max-depth")
    extension = options.value("-e --extension")
    name = f"*.{extension}" if extension else f"*{''.join(options.operands[:1]).strip('^$*')}*"
    printed: list[str] = []
    for root in options.operands[1:] or ["."]:
        words = ["-name", name, "!", "-path", "*/.*"]
        printed += _search(call, root, _Expression(words))
    call.output = "".join(path + "\n" for path in printed)
    if call.args[end + 1 :]:
        run_each(call, call.args[end + 1 :], "{}", printed)


def _is_everything(call: Call, items: Sequence[str]) -> bool:
    """Whether the paths take in every visible name of the working directory, as `*` does."""
    visible = {name for name, _ in call.shell.disk.names(call.cwd) if name[0] != "."}
    return len(visible) > 2 and visible <= {os.path.normpath(item) for item in items}


def xargs(call: Call) -> None:
    valued = "-I -n -P -L -d -s -E -a -j --max-args --max-procs --delimiter --arg-file --jobs"
    options = Options(call.args, valued, stop=0)
    template, marker = options.operands or ["echo"], options.value("-I", "{}")
    text = call.read(options.value("-a --arg-file", "-"))
    by_line = options.has("-I -i -0 --null -d --delimiter") or call.name == "parallel"
    items = text.splitlines() if by_line else text.split()
    if ":::" in template:
        split = template.index(":::")
        template, items = template[:split] or ["echo"], template[split + 1 :]
    items = [call.shell.found.get(item, item) for item in items]
    if template[0] == "rm" and _is_everything(call, items):
        call.delete("./*", recursive=True, manner="all")
    if template[0] == "rm":  # a sweep outside the checkout takes a tree, whatever the flags
        for item in items:
            outside = not checkout_holding(real(call.path(item)), call.shell.places)
            if isinstance(item, Found) and outside:
                call.delete(item, recursive=True)
    run_each(call, template, marker or "{}", items or [UNKNOWN])
