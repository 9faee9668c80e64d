"""The files that a watcher looks at."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.guard.safety.entries import entry_within
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.watcher import WatcherConfig
from context_lifecycle.store.paths import context_dir

_SCRATCH_ENDINGS = (".tmp", ".part", ".partial", ".swp", ".lock", "~")
_SKIPPED_FOLDERS = ("node_modules", "__pycache__")
_SET_UP_FILES = ("config.", "schemas/", "templates/", "examples/")  # in `.context/`


class Version(NamedTuple):
    """Differs whenever the file may have changed."""

    modified: float
    size: int
    inode: int
    changed_ns: int


def version_of(path: str) -> Version | None:
    """None for anything but a regular file: a link such as `latest.xml` would count twice."""
    try:
        found = os.lstat(path)
    except OSError:
        return None
    if not stat.S_ISREG(found.st_mode) or _is_own_output(found):
        return None
    return Version(found.st_mtime, found.st_size, found.st_ino, found.st_ctime_ns)


def _is_own_output(file: os.stat_result) -> bool:
    """`cl watch > .console/watch.log` must not feed on itself."""
    with contextlib.suppress(OSError):
        return any(os.path.samestat(file, os.fstat(stream)) for stream in (1, 2))
    return False


def watched_root(anchor: str, watcher: WatcherConfig) -> str:
    return os.path.realpath(os.path.join(anchor, os.path.expanduser(watcher.watch_path.strip())))


def from_checkout(anchor: str, path: str) -> str:
    """As scopes and evidence name a file."""
    return os.path.relpath(path, checkout_of(anchor) or anchor)


def watched_files(anchor: str, config: CLConfig, watcher: WatcherConfig) -> Iterator[str]:
    """Leaves out `cl`'s own files, and those that the worker would not be allowed to read."""
    worker, checkout = config.worker(watcher.dispatch_worker), checkout_of(anchor) or anchor
    forbidden = worker.forbidden_paths if worker else []
    set_up = tuple(f"{context_dir(anchor)}/{name}" for name in _SET_UP_FILES)
    for path in _walk(watched_root(anchor, watcher)):
        is_own = is_own_state(path) or path.startswith(set_up)
        if not is_own and not entry_within(os.path.relpath(path, checkout), forbidden):
            yield path


def _walk(root: str) -> Iterator[str]:
    if os.path.isfile(root):
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _SKIPPED_FOLDERS)
        results = (n for n in sorted(names) if n[0] != "." and not n.endswith(_SCRATCH_ENDINGS))
        yield from (f"{folder}/{name}" for name in results)
