"""The plain file, process and network calls in a piece of Python."""

from __future__ import annotations

import ast
import os
import warnings

import context_lifecycle
from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.shell.expand import with_home
from context_lifecycle.shell.paths import LONGEST_PATH
from context_lifecycle.shell.programs.rows import ROLES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

# The role of a function's first argument, and of the path that a method is called on.
_FUNCTIONS = {
    **dict.fromkeys(("os.remove", "os.unlink", "os.rmdir"), "delete"),
    **dict.fromkeys(("os.mkdir", "os.makedirs"), "mkdir"),
    **dict.fromkeys(("os.system", "os.popen"), "shell"),
    "shutil.rmtree": "wipe",
    "os.chmod": "mode",
    "os.truncate": "write",
    "os.chdir": "cd",
}
_ON_ARGUMENT = {
    **dict.fromkeys(("urlopen", "urlretrieve", "Request", "get", "post", "put", "head"), "url"),
    **dict.fromkeys(("read_csv", "read_json", "dotenv_values"), "read"),
    **dict.fromkeys(("HTTPConnection", "HTTPSConnection"), "fetch"),
    **dict.fromkeys(("to_csv", "to_json", "savefig"), "write"),
}
_METHODS = {
    **dict.fromkeys(("write_text", "write_bytes"), "write"),
    **dict.fromkeys(("read_text", "read_bytes"), "read"),
    "unlink": "delete",
    "rmdir": "delete",
    "touch": "stamp",
    "mkdir": "mkdir",
    "chmod": "mode",
}
_COPIES = {
    **dict.fromkeys(("os.rename", "os.replace", "shutil.move"), "mv"),
    **dict.fromkeys(("shutil.copy", "shutil.copy2", "shutil.copyfile", "shutil.copytree"), "cp"),
}
_PROCESSES = ("run", "call", "check_call", "check_output", "Popen", "getoutput")
_OPENERS = ("io", "codecs", "gzip", "bz2", "lzma", "tarfile")
_SOCKETS = ("connect", "connect_ex", "create_connection")
_SAME_PATH = ("Path", "joinpath", "expanduser", "resolve", "absolute", "abspath", "realpath")
_DEEPEST_VALUE = 20
_FOLLOWED = (ast.Assign, ast.For, ast.Call, ast.Import, ast.ImportFrom)
# Importing any other part of `cl` is a way to run any of its commands.
_PUBLIC_PARTS = ("errors", "hooks", "models", "__version__", *context_lifecycle.__all__)


def _is_internal(imported: str) -> bool:
    package, part, *_ = *imported.split("."), ""
    return package == context_lifecycle.__name__ and part not in ("", *_PUBLIC_PARTS)


def _name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{node.value.id if isinstance(node.value, ast.Name) else ''}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _is_environment(node: ast.expr) -> bool:
    """Tells whether the node is `os.environ[...]` or `os.environ.get`."""
    return isinstance(node, ast.Subscript | ast.Attribute) and _name(node.value).endswith("environ")


class _Reader:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.variables: dict[str, str] = {}
        self.imported: dict[str, str] = {}  # the full names of what the code imports

    def value(self, node: ast.expr | None, depth: int = 0) -> str:
        """Returns a string or a path, where it is spelt out."""
        if depth > _DEEPEST_VALUE:
            return UNKNOWN
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value.replace("\0", "")
        if isinstance(node, ast.Name):
            return self.variables.get(node.id, UNKNOWN)
        if isinstance(node, ast.FormattedValue):
            return self.value(node.value, depth + 1)
        if isinstance(node, ast.JoinedStr):
            return "".join(self.value(part, depth + 1) for part in node.values)[:LONGEST_PATH]
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div | ast.Add):
            left, right = self.value(node.left, depth + 1), self.value(node.right, depth + 1)
            joined = left + right if isinstance(node.op, ast.Add) else os.path.join(left, right)
            return joined[:LONGEST_PATH]
        if isinstance(node, ast.Subscript) and _is_environment(node):
            return self._variable(node.slice, depth + 1)
        if isinstance(node, ast.Attribute) and node.attr == "parent":
            path = self.value(node.value, depth + 1)
            return (
                UNKNOWN if UNKNOWN in path else os.path.dirname(self.call.path(path).rstrip("/."))
            )
        return self._result(node, depth + 1) if isinstance(node, ast.Call) else UNKNOWN

    def _variable(self, name: ast.expr, depth: int) -> str:
        return "".join(self.call.shell.values(self.value(name, depth)))

    def _result(self, node: ast.Call, depth: int) -> str:
        name = _name(node.func)
        last = name.rpartition(".")[2]
        if node.args and (last == "getenv" or (last == "get" and _is_environment(node.func))):
            return self._variable(node.args[0], depth)
        if name in ("str", ".join") or last in _SAME_PATH:
            parts = [self.value(arg, depth) for arg in node.args]
            is_method = last == "joinpath" or (last != "Path" and not parts)
            if isinstance(node.func, ast.Attribute) and is_method:
                parts.insert(0, self.value(node.func.value, depth))
            return with_home(os.path.join(*parts or ["."])[:LONGEST_PATH], self.call.shell)
        if last in ("glob", "rglob", "iglob", "iterdir") and isinstance(node.func, ast.Attribute):
            given = node.args[0] if name.startswith("glob.") and node.args else node.func.value
            folder = os.path.dirname(f"{self.value(given, depth)}/".split("*")[0])
            self.call.shell.globbed.add(path := os.path.join(folder, UNKNOWN))
            return path
        if name in ("sorted", "list") and node.args:
            return self.value(node.args[0], depth)
        temp = "".join(self.call.shell.values("TMPDIR"))
        known = {"home": self.call.shell.places.home, "cwd": ".", "getcwd": ".", "gettempdir": temp}
        return {**known, "mkdtemp": f"{temp}/tmp"}.get(last, UNKNOWN)

    def read(self, statements: list[ast.stmt]) -> None:
        nodes = [node for statement in statements for node in ast.walk(statement)]
        self.call.shell.spend(steps=len(nodes) // 4)
        wanted = [node for node in nodes if isinstance(node, _FOLLOWED)]
        for node in sorted(wanted, key=lambda node: (node.lineno, node.col_offset)):
            self._visit(node)

    def _visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            self.variables[node.targets[0].id] = self.value(node.value)
        elif isinstance(node, ast.For) and isinstance(node.target, ast.Name):
            listed = node.iter.elts if isinstance(node.iter, ast.List | ast.Tuple) else [node.iter]
            *others, last = self.call.shell.passes([self.value(one) for one in listed])
            for value in others:
                self.variables[node.target.id] = value
                self.read(node.body)
            self.variables[node.target.id] = last  # the caller goes on to the body
        elif isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                self.imported[alias.asname or alias.name] = prefix + alias.name
                if _is_internal(prefix + alias.name):
                    self.call.run(["cl", UNKNOWN])
        elif isinstance(node, ast.Call):
            self._call(node)

    def _call(self, node: ast.Call) -> None:
        call, name = self.call, _name(node.func)
        module, dot, rest = name.partition(".")
        name = self.imported.get(module, module) + dot + rest
        last = name.rpartition(".")[2]
        first, second = [*map(self.value, node.args[:2]), "", ""][:2]
        owner = self.value(node.func.value) if isinstance(node.func, ast.Attribute) else ""
        if last == "open":
            plain = name == "open" or name.partition(".")[0] in _OPENERS
            path, mode = (first, second) if plain else (owner, first)
            mode = next((self.value(k.value) for k in node.keywords if k.arg == "mode"), mode)
            if path != UNKNOWN or name == "open":
                self._use("write" if set(mode) & set("wax+") else "read", path)
        elif name in _FUNCTIONS:
            self._use(_FUNCTIONS[name], first)
        elif name in _COPIES:
            call.run([_COPIES[name], "--", first, second])
        elif last == "rename" and not owner.startswith(UNKNOWN) and first:
            call.run(["mv", "--", owner, first])
        elif name.startswith("fileinput."):
            self._use("write" if any(k.arg == "inplace" for k in node.keywords) else "read", first)
        elif last in _SOCKETS and node.args and isinstance(node.args[0], ast.Tuple):
            self._use("fetch", self.value(next(iter(node.args[0].elts), None)))
        elif last in _METHODS:
            self._use(_METHODS[last], owner)
        elif last in _ON_ARGUMENT:
            self._use(_ON_ARGUMENT[last], first)
        elif name.startswith("subprocess.") and last in _PROCESSES and node.args:
            if isinstance(node.args[0], ast.List | ast.Tuple):
                call.run([self.value(word) for word in node.args[0].elts])
            else:
                call.run_text(first)

    def _use(self, role: str, path: str) -> None:
        if not path.startswith(UNKNOWN) or role in ("write", "delete", "wipe"):
            ROLES[role](self.call, path)


def read_python(call: Call, code: str) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    _Reader(call).read(tree.body)
