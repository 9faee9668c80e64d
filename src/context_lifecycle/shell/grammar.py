"""The tree-sitter parser for bash, without the cost of importing the packages that carry it."""

from __future__ import annotations

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tree_sitter import Parser


def load_binding(package: str) -> Any:
    """A package's compiled `_binding`. Its `__init__` would import `typing` and much more."""
    name = f"{package}._binding"
    if name in sys.modules:
        return sys.modules[name]
    found = PathFinder.find_spec(package)
    for folder in (found and found.submodule_search_locations) or ():
        for suffix in EXTENSION_SUFFIXES:
            if os.path.exists(path := os.path.join(folder, f"_binding{suffix}")):
                loader = ExtensionFileLoader(name, path)
                module = loader.create_module(ModuleSpec(name, loader, origin=path))
                loader.exec_module(module)
                sys.modules[name] = module
                return module
    raise ModuleNotFoundError(f"{package} is not installed", name=package)


def bash_parser() -> Parser:
    core = load_binding("tree_sitter")
    parser: Parser = core.Parser(core.Language(load_binding("tree_sitter_bash").language()))
    return parser
