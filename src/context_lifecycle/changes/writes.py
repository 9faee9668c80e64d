"""Which paths count as work, and the files that a session's calls name. The hook loads this."""

from __future__ import annotations

from context_lifecycle.io.compact_json import dumps
from context_lifecycle.io.files import append_line, read_json_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from context_lifecycle.config.paths import SessionPaths

FORMATTER_SECONDS = 5.0  # how long after an edit a hook of the user's may still rewrite the file
HALF_RESTORED = ".cl-undo.part"  # what a killed undo may leave beside a file
_OWN_STATE = ("/.context/sessions/", "/.context/archived/", "/.context/pruned/", "/.context/tmp/")
_OWN_FILES = ("/.context/.gitignore", f"/{HALF_RESTORED}")
# What running tests leaves behind in a repository that has not ignored it.
_CACHES = ("/__pycache__/", "/.pytest_cache/", "/.mypy_cache/", "/.ruff_cache/", "/.hypothesis/")


def is_own_state(path: str) -> bool:
    return any(folder in f"/{path}" for folder in _OWN_STATE)


def is_work(path: str) -> bool:
    path = f"/{path}"
    is_leftover = path.endswith(_OWN_FILES) or any(folder in path for folder in _CACHES)
    return not is_leftover and not is_own_state(path)


def note_writes(paths: SessionPaths, files: Iterable[str]) -> None:
    """Before a call it is only a prediction: the user may yet refuse it."""
    if lines := [dumps([file]) for file in files]:
        append_line(paths.writes, "\n".join(lines))


def predicted_writes(paths: SessionPaths) -> set[str]:
    return {line[0] for line in read_json_lines(paths.writes)}
