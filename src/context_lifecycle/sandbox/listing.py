"""What a checkout holds, and what Git makes of each path."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator, Mapping

from context_lifecycle.errors import Refused
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.git import ask_git
from context_lifecycle.sandbox.plan import Kind

Contents = dict[str, Kind]
# Ignored leftovers of a build or a test run. Fencing them would stop the next one.
_LEFTOVERS = (
    *("/__pycache__", ".pyc", ".o", ".obj", ".class", "/a.out", ".tsbuildinfo"),
    *("/.coverage", "/coverage.xml", "/.eslintcache"),
)
_PLACEHOLDERS = ("/.gitkeep", "/.keep", "/.gitignore")


def list_checkout(root: str, enters: Callable[[str], bool]) -> Contents:
    """`enters` says which submodules and nested repositories are worth listing too."""
    if checkout_of(root) != root:
        return _of_kind("file", walk(root, lambda _: True))
    not_added = ("--others", "--exclude-standard")
    ignored = _of_kind("output", _listed(root, *not_added, "--ignored", "--directory"))
    contents = {
        path: kind
        for path, kind in ignored.items()
        if not path.endswith(_LEFTOVERS) and os.path.dirname(path) not in ignored
    }
    others = [*_listed(root, *not_added, "--directory"), *_listed(root, *not_added)]
    contents = _of_kind("file", (path for path in others if path not in ignored)) | contents
    contents |= list_tracked(root)
    for folder in _kept_empty(root, contents):
        inside = (
            p for p, kind in contents.items() if p.startswith(f"{folder}/") and kind == "file"
        )
        contents = {path: contents[path] for path in contents.keys() - {*inside}}
        contents[folder] = "output"
    for path, kind in list(contents.items()):
        if kind in ("folder", "submodule") and enters(path) and checkout_of(path) == path:
            contents |= list_checkout(path, enters) | untracked(f"{path}/.git")
    return contents


def _kept_empty(root: str, contents: Contents) -> list[str]:
    """Folders such as Rails's `log/`: Git tracks a placeholder there, and ignores all else."""
    marked = {os.path.dirname(path) for path in contents if path.endswith(_PLACEHOLDERS)}
    probes = [f"{folder}/any" for folder in marked - {root} if folder not in contents]
    ignored = probes and ask_git(root, "-c", "core.quotePath=false", "check-ignore", "--", *probes)
    return list(map(os.path.dirname, ignored.splitlines())) if ignored else []


def list_tracked(root: str) -> Contents:
    return _of_kind("tracked", _listed(root, "--cached")) if checkout_of(root) == root else {}


def still_there(contents: Mapping[str, Kind]) -> Contents:
    return {path: now for path, was in contents.items() if (now := _kind(path, was))}


def untracked(*paths: str) -> Contents:
    return _of_kind("file", iter(paths))


def walk(folder: str, enters: Callable[[str], bool]) -> Iterator[str]:
    """Parents first. A symlink is listed and not followed; an unreadable folder is empty."""
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    for entry in entries:
        yield entry.path
        if entry.is_dir(follow_symlinks=False) and enters(entry.path):
            yield from walk(entry.path, enters)


def _listed(root: str, *options: str) -> Iterator[str]:
    names = ask_git(root, "ls-files", "-z", *options)
    if names is None:
        raise Refused(
            f"Git could not list {root}, so the sandbox cannot tell what to protect.",
            "check that `git status` works there.",
        )
    return (f"{root}/{name}".rstrip("/") for name in names.split("\0") if name not in ("", "./"))


def _of_kind(kind: Kind, paths: Iterator[str]) -> Contents:
    return still_there(dict.fromkeys(paths, kind))


def _kind(path: str, listed_as: Kind) -> Kind | None:
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return None
    is_tracked = listed_as in ("tracked", "link", "submodule")
    if stat.S_ISLNK(mode):  # a mount would land on its target, which is judged where it lies
        return "link" if is_tracked else None
    if stat.S_ISDIR(mode):
        return "submodule" if is_tracked else "output" if listed_as == "output" else "folder"
    return "tracked" if is_tracked else "file"
