"""Carrying a migration out: all of it, or none."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from context_lifecycle.io.file_edit import Change
from context_lifecycle.migrate.old_layout import Placement


def apply(moves: Sequence[Placement], changes: Sequence[Change]) -> None:
    """A step that fails takes back those before it. After a kill, plan and apply it again."""
    with contextlib.ExitStack() as undo:
        for source, target, _ in moves:
            _make_folder(target.parent, undo)
            move(source, target)
            undo.callback(move, target, source)
        for change in (change for change in changes if change.is_needed):
            _make_folder(Path(change.path).parent, undo)
            change.sweep()
            change.apply()
            undo.callback(Change(change.path, change.after, change.before).apply)
        undo.pop_all()
    for placement in moves:
        _remove_if_empty(placement.source.parent, os.removedirs)


def move(source: Path, target: Path) -> None:
    """A rename keeps the file's time, which orders documents that state none."""
    if source.is_symlink():
        target.symlink_to(os.path.relpath(source.resolve(), target.parent))
        source.unlink()
    else:
        source.rename(target)


def _make_folder(folder: Path, undo: contextlib.ExitStack) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, undo)
        folder.mkdir()
        undo.callback(_remove_if_empty, folder, os.rmdir)


def _remove_if_empty(folder: Path, remove: Callable[[Path], None]) -> None:
    with contextlib.suppress(OSError):
        remove(folder)
