"""What the analysis asks of the file system, within a budget."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.entries import is_glob, name_matches
from context_lifecycle.shell.paths import absolute, real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_MOST_NAMES = 200_000  # looked at for one command
_NAMES_PER_FOLDER = 10  # what opening one counts as
_MOST_LISTED = 1000  # below one folder
_MOST_TEXT_BYTES = 1024 * 1024
# Listed themselves, but too large to enter.
BULKY = (".git", "node_modules", ".venv", "venv", "__pycache__", ".tox", ".mypy_cache", "target")


class Disk:
    """The file system, as the command will have changed it so far."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}  # files that the command writes
        self.folders: set[str] = set()  # folders that it makes
        self.removed: set[str] = set()  # folders that it removes
        self.links: dict[str, str] = {}  # symlinks that it makes
        self.new_repositories: set[str] = set()  # repositories and worktrees that it makes
        self.new_keys: set[str] = set()  # keys that it generates
        self.copies: dict[str, str] = {}  # files that it copies, and their sources
        self._made: dict[str, dict[str, bool]] = {}  # by folder: new names, and if they are folders
        self._listings: dict[str, list[tuple[str, bool]]] = {}
        self._names_left = _MOST_NAMES

    def follow_new_links(self, path: str) -> str:
        if self.links:
            parts = path.split("/")
            for end in range(2, min(len(parts), 64) + 1):
                if target := self.links.get(os.path.normpath("/".join(parts[:end]))):
                    return "/".join([target, *parts[end:]])
        return path

    def is_folder(self, path: str) -> bool:
        tidy = os.path.normpath(path)
        return tidy in self.folders or (tidy not in self.removed and os.path.isdir(path))

    def remove_folder(self, path: str) -> None:
        self.folders.discard(os.path.normpath(path))
        self.removed.add(os.path.normpath(path))

    def make_folder(self, path: str) -> None:
        path = os.path.normpath(path)
        while path not in self.folders and path.strip("/"):
            self.folders.add(path)
            self.make(path, is_folder=True)
            path = os.path.dirname(path)

    def make(self, path: str, *, is_folder: bool = False) -> None:
        """Let later globs and searches find a path that the command writes."""
        folder, _, name = path.rpartition("/")
        self._made.setdefault(folder, {})[name] = is_folder

    def _is_there(self, path: str) -> bool:
        if os.path.lexists(path):
            return True
        folder, name = os.path.split(path.rstrip("/"))
        return bool(self._made) and name in self._made.get(real(folder), ())

    def written_text(self, path: str) -> str:
        return self.texts.get(os.path.normpath(path), UNKNOWN)

    def text(self, path: str) -> str:
        """A small regular file's content, such as a patch's."""
        if os.path.normpath(path) in self.texts or not os.path.isfile(path) or self._names_left < 0:
            return self.written_text(path)
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                text = file.read(_MOST_TEXT_BYTES)
        except OSError:
            return UNKNOWN
        self._names_left -= text.count("\n") // 4 + len(text) // 400
        return text

    def names(self, folder: str) -> list[tuple[str, bool]]:
        """Each name in a folder, and whether it is itself a real folder."""
        if self._names_left < 0:
            return []
        if folder not in self._listings:
            try:
                with os.scandir(folder) as entries:
                    found = [(e.name, e.is_dir(follow_symlinks=False)) for e in entries]
            except (OSError, ValueError):
                found = []
            self._listings[folder] = sorted(found)
            self._names_left -= _NAMES_PER_FOLDER
        names = self._listings[folder]
        if self._made and (made := self._made.get(real(folder))):
            names = sorted({**made, **dict(names)}.items())
        self._names_left -= len(names) + 1
        return names

    def walk(self, folder: str, *, hidden: bool = True) -> Iterator[tuple[str, bool]]:
        """Paths relative to the folder, shallowest first."""
        queue = [""]
        for parent in queue:
            for name, is_folder in self.names(f"{folder}/{parent}"):
                yield parent + name, is_folder
                if is_folder and name not in BULKY and (hidden or name[0] != "."):
                    queue.append(f"{parent}{name}/")

    def files_below(self, folder: str, *, hidden: bool = True) -> tuple[list[str], bool]:
        """Some paths below the folder, and whether there were more."""
        found: list[str] = []
        for path, is_folder in self.walk(folder, hidden=hidden):
            if len(found) == _MOST_LISTED:
                return found, True
            if not is_folder:
                found.append(path)
        return found, self._names_left < 0

    def glob(self, pattern: str, cwd: str) -> list[str]:
        """What the shell would expand the pattern to. `**` is deep, as in zsh."""
        found = [""]
        parts = pattern.split("/")
        for index, part in enumerate(parts):
            slash = "/" * (index < len(parts) - 1)
            if not is_glob(part):
                found = [path + part + slash for path in found]
                continue
            parents, found = found, []
            for parent in parents:
                folder = absolute(parent, cwd)
                if part == "**" and slash:
                    below = self.walk(folder, hidden=False)
                    found += [
                        parent,
                        *(f"{parent}{p}/" for p, deep in below if deep and p[0] != "."),
                    ]
                    continue
                found += [
                    parent + name + slash
                    for name, _ in self.names(folder)
                    if (name[0] != "." or part[0] == ".") and name_matches(name, part)
                ]
        return [path for path in found if self._is_there(absolute(path, cwd))]
