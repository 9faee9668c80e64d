"""Keeps importing cheap, since it is most of what the hook does on every tool call."""

from __future__ import annotations

import builtins
import marshal
import os
import sys
from _frozen_importlib_external import MAGIC_NUMBER  # `importlib.util` has it, but loads slowly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, ModuleType
    from typing import Any


def exports(package: str, modules: dict[str, str]) -> tuple[Callable[[str], Any], list[str]]:
    """Returns a package's `__getattr__` and `__all__`, so that its names load on first use."""
    homes = {name: module for module, names in modules.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(__import__(f"{package}.{homes[name]}", fromlist=[name]), name)

    return load, sorted(homes)


def import_quickly(
    name: str, scope: Any = None, local: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    """Does what `__import__` does, for the hook's process, which has one thread.

    Python's own search, locks and checks cost the hook as much as running its modules does. This
    runs a module of this package straight from its `.pyc` file, and leaves all else to Python.
    """
    module = sys.modules.get(name)
    if fromlist and module and "__path__" not in vars(module):
        return module
    if not fromlist or not name.startswith("context_lifecycle."):
        return __import__(name, scope, local, fromlist, level)
    module = module or _load(name)
    for one in fromlist if "__path__" in vars(module) else ():
        if not hasattr(module, one):
            _load(f"{name}.{one}")
    return module


_BUILTINS = {**vars(builtins), "__import__": import_quickly}


def _load(name: str) -> ModuleType:
    parent, _, last = name.rpartition(".")
    package = sys.modules.get(parent) or _load(parent)
    folder = package.__path__[0]
    code = _compiled(folder, last)
    as_package = None if code else _compiled(f"{folder}/{last}", "__init__")
    if name in sys.modules or not (code := code or as_package):
        __import__(name)
        return sys.modules[name]
    module = sys.modules[name] = type(sys)(name)
    own = vars(module)
    own.update(__builtins__=_BUILTINS, __file__=f"{folder}/{last}.py", __package__=parent)
    if as_package:
        folder = f"{folder}/{last}"
        own.update(__file__=f"{folder}/__init__.py", __package__=name, __path__=[folder])
    try:
        exec(code, own)
    except BaseException:
        del sys.modules[name]
        raise
    setattr(package, last, module)
    return module


def _compiled(folder: str, stem: str) -> CodeType | None:
    """Returns a module's code, unless its `.pyc` file is missing or older than its source."""
    try:
        source = os.stat(f"{folder}/{stem}.py")
        with open(f"{folder}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc", "rb", 0) as f:
            data = f.readall()
    except OSError:
        return None
    stamp = (source.st_size << 64 | int(source.st_mtime) % 2**32 << 32).to_bytes(12, "little")
    return marshal.loads(data[16:]) if data[:16] == MAGIC_NUMBER + stamp else None  # PEP 552
