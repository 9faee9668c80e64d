"""Programs that find files and run a command on each: `find`, `fd` and `xargs`."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.entries import checkout_holding, name_matches
from context_lifecycle.shell.options import Options, program_name
from context_lifecycle.shell.paths import real
from context_lifecycle.shell.state import BULKY, Found
from context_lifecycle.shell.syntax import check_depth

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.shell.call import Call

RUNNERS = ("-exec", "-execdir", "-ok", "-okdir")
PRINTERS = ("-print", "-print0", "-printf", "-ls", "-fprint")
NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename")
_BARE = {"-delete", "-print", "-print0", "-ls", "-prune", "-empty", "-depth", "-quit", "-xdev"}
_BARE |= {"-true", "-false", "-follow", "-mount", "-executable", "-readable", "-writable"}
_BARE |= {"-nouser", "-nogroup", "-acl", "-xattr", "-d", "-x", "-noleaf", "-daystart"}
ALWAYS = (
    "-maxdepth",
    "-mindepth",
    "-depth",
    "-xdev",
    "-true",
    "-follow",
    "-mount",
    "-regextype",
    "-d",
    "-x",
)
_MOST_VISITED = 3000


def _unescaped(glob: str) -> str:
    first, *rest = glob.split("\\")
    return first + "".join(f"[{p[0]}]{p[1:]}" if p[:1] in ("*", "?", "[") else p for p in rest)


class Term:
    """A test, an action or an operator of a `find` expression."""

    def __init__(self, name: str, values: Sequence[str] = (), terms: Sequence[Term] = ()) -> None:
        self.name, self.values, self.terms = name, values, terms
        self.reached: list[str] = []


class Expression:
    def __init__(self, words: list[str]) -> None:
        self._words = words[::-1]
        self.leaves: list[Term] = []
        self.names: list[str] = []  # the globs that select, as opposed to those that exclude
        self.root = self._any(0, negated=False)

    def _any(self, depth: int, *, negated: bool) -> Term:
        check_depth(depth)
        choices: list[list[Term]] = [[]]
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
                choices[-1].append(Term("not", terms=[term]) if flip else term)
                flip = False
        return Term("any", terms=[Term("all", terms=choice) for choice in choices])

    def _leaf(self, name: str, *, negated: bool) -> Term:
        values = []
        if name in RUNNERS:
            while self._words and (word := self._words.pop()) not in (";", "+"):
                values.append(word)
        elif name == "-depth" and "".join(self._words[-1:]).lstrip("+-").isdigit():
            name, values = "-level", [self._words.pop()]  # BSD's test of how deep a path lies
        elif name not in _BARE and self._words:
            values.append(self._words.pop())
        if name in NAME_TESTS:
            values = [_unescaped(value) for value in values]
        excludes = negated or self._words[-2:] == ["-o", "-prune"]
        if name in NAME_TESTS and values and not excludes and values[0].strip("*"):
            self.names.append(
                values[0].rstrip("/*").rpartition("/")[2] if "/" in values[0] else values[0]
            )
        self.leaves.append(Term(name, values))
        return self.leaves[-1]

    def number(self, name: str, default: int) -> int:
        given = [leaf.values[0] for leaf in self.leaves if leaf.name == name and leaf.values]
        return int(given[0]) if given and given[0].isdecimal() and len(given[0]) < 6 else default


def holds(term: Term, path: str, kind: str) -> bool | None:
    """Returns None where it depends on more than the name and the type."""
    name, value = term.name, "".join(term.values[:1])
    if name in ("any", "all"):
        unsure = False
        for inner in term.terms:
            result = holds(inner, path, kind)
            if result is (name == "any"):
                return result
            unsure |= result is None
        return None if unsure else name == "all"
    if name == "not":
        result = holds(term.terms[0], path, kind)
        return None if result is None else not result
    if name in NAME_TESTS:
        subject = os.path.basename(path) if name in ("-name", "-iname") else path
        return name_matches(
            *((subject.lower(), value.lower()) if name[1] == "i" else (subject, value))
        )
    if name == "-type":
        return kind in value
    term.reached.append(path)
    return True if name in (*ALWAYS, *PRINTERS, "-prune", "-delete") else None


def run_each(call: Call, template: Sequence[str], marker: str, items: Sequence[str]) -> None:
    """Runs a command with each item in place of the marker, or with all of them at its end."""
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
    """Tells whether the paths take in every visible name of the working directory, as `*` does."""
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


def _visit(call: Call, root: str, expression: Expression) -> None:
    """Tries the expression on what is on disk, as far as is cheap."""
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
    """Marks search results. Files picked by name from a single folder were asked for."""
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
