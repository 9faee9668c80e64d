"""A copy of an open session's terms in Git's folder, where `git clean -fdx` does not reach.

With it the session can still checkpoint, and a renewal keeps its scope.
"""

from __future__ import annotations

from context_lifecycle.config.anchor import is_kept_outside
from context_lifecycle.config.paths import SessionPaths, make_tmp_dir
from context_lifecycle.io.files import read_bytes, remove, write_atomic

_DOCUMENTS = ("session", "handoff")


def _spares(paths: SessionPaths) -> dict[str, str]:
    """Each kept document and its spare. Sessions that lie outside the repository need none."""
    documents = () if is_kept_outside(paths.anchor) else _DOCUMENTS
    return {paths.kept(name): spare for name in documents if (spare := paths.spare(name))}


def save(paths: SessionPaths) -> None:
    for kept, spare in _spares(paths).items():
        try:
            if content := read_bytes(kept):
                write_atomic(spare, content, sync=False)
        except OSError:
            pass  # a read-only Git directory costs only the spare


def restore(paths: SessionPaths) -> None:
    for kept, spare in _spares(paths).items():
        if content := read_bytes(spare):
            make_tmp_dir(paths.anchor)
            write_atomic(kept, content, sync=False)


def discard(paths: SessionPaths) -> None:
    for spare in _spares(paths).values():
        try:
            remove(spare)
        except OSError:
            pass
