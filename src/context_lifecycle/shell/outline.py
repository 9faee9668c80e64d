"""A script's keywords and operators, and the tree that tree-sitter-bash finds in them."""

from __future__ import annotations

import os
import sys

from context_lifecycle.shell.syntax import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    import tree_sitter

_ENDS_COMMAND = ("c", ")", "}", "fi", "done", "esac")
_KINDS = {
    "program": "list",
    "list": "list",
    "compound_statement": "list",
    "do_group": "list",
    "pipeline": "pipeline",
    "subshell": "subshell",
    "if_statement": "choice",
    "elif_clause": "list",
    "else_clause": "list",
    "case_statement": "choice",
    "case_item": "list",
    "while_statement": "while",
    "for_statement": "for",
    "function_definition": "function",
}
_CLOSED = (
    "compound_statement",
    "subshell",
    "if_statement",
    "case_statement",
    "while_statement",
    "for_statement",
)


class Outline:
    def __init__(self) -> None:
        self._tokens: list[str] = []
        self._length = 0
        self._starting: dict[int, Node] = {}  # commands and headers, by offset
        self._ending: dict[int, Node] = {}  # the redirects that follow a closing token

    def add(self, token: str, node: Node | None = None) -> None:
        if node is not None:
            self._starting[self._length] = node
        self._tokens.append(token)
        self._length += len(token) + 1

    def end_command(self) -> None:
        if self._tokens and self._tokens[-1] in _ENDS_COMMAND:
            self.add(";")

    def close(self, token: str) -> Node:
        """Adds a closing token. The node that is returned takes its redirects."""
        if token != ")" and token != "esac":
            self.end_command()
        self.add(token)
        return self._ending.setdefault(self._length - 1, Node("simple"))

    def tree(self, *, broken: bool) -> Node:
        commands = list(self._starting.values())
        if not broken:
            if self._is_flat():
                return self._flat(commands)
            root = bash_parser().parse(" ".join(self._tokens).encode() + b"\n").root_node
            if not root.has_error:
                return self._convert(root)
        return Node("broken", [*commands, *self._ending.values()])

    def _is_flat(self) -> bool:
        """Most scripts are only commands between operators. Loading the parser takes longer."""
        commands, operators = self._tokens[::2], self._tokens[1::2]
        is_whole = self._tokens[-1:] in ([], ["c"], [";"])
        return is_whole and set(commands) <= {"c"} and set(operators) <= {";", "&&", "||", "|"}

    def _flat(self, commands: list[Node]) -> Node:
        script = Node("list")
        for operator, command in zip([";", *self._tokens[1::2]], commands, strict=False):
            if operator != "|":
                command.after = operator
                script.children.append(command)
                continue
            if (last := script.children[-1]).kind != "pipeline":
                script.children[-1] = Node("pipeline", [last])
                script.children[-1].after = last.after
            script.children[-1].children.append(command)
        return script

    def _convert(self, source: tree_sitter.Node) -> Node:
        if source.type == "command":
            return self._starting.get(source.start_byte) or Node("broken")
        node = Node(_KINDS.get(source.type, "broken"))
        if source.type in ("for_statement", "function_definition", "case_statement"):
            header = self._starting.get(source.start_byte) or Node("simple")
            node.words = header.words
            node.children += [header] * (source.type == "case_statement")
        if source.type in _CLOSED and source.end_byte in self._ending:
            node.redirects = self._ending[source.end_byte].redirects
        operator = ";"
        pending = source.children[::-1]
        while pending:  # `a && b && c` nests to the left, as deep as it is long
            child = pending.pop()
            kind = child.type
            if kind == "list" or kind == source.type == "pipeline":
                pending += child.children[::-1]
            elif kind in ("&&", "||"):
                operator = kind
            elif kind == "&" and node.children:
                node.children[-1] = Node("background", [node.children[-1]])
            elif kind == "command" or kind in _KINDS:
                node.children.append(self._convert(child))
                node.children[-1].after, operator = operator, ";"
        return node


def load_binding(package: str) -> Any:
    """Loads a package's compiled `_binding`. Its `__init__` would import `typing` and more."""
    name = f"{package}._binding"
    if name in sys.modules:
        return sys.modules[name]
    from importlib import machinery

    found = machinery.PathFinder.find_spec(package)
    for folder in (found and found.submodule_search_locations) or ():
        for suffix in machinery.EXTENSION_SUFFIXES:
            if os.path.exists(path := os.path.join(folder, f"_binding{suffix}")):
                loader = machinery.ExtensionFileLoader(name, path)
                module = loader.create_module(machinery.ModuleSpec(name, loader, origin=path))
                loader.exec_module(module)
                sys.modules[name] = module
                return module
    raise ModuleNotFoundError(f"{package} is not installed", name=package)


def bash_parser() -> tree_sitter.Parser:
    core = load_binding("tree_sitter")
    language = core.Language(load_binding("tree_sitter_bash").language())
    parser: tree_sitter.Parser = core.Parser(language)
    return parser
