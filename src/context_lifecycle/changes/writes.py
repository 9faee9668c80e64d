"""Which paths count as work, and the files that a session's calls name. The hook loads this."""

from __future__ import annotations

import os

from context_lifecycle.io.compact_json import dumps
from context_lifecycle.io.files import append_line, read_bytes, read_json_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from context_lifecycle.config.paths import SessionPaths
    from context_lifecycle.session.events import CallTimes

FORMATTER_SECONDS = 5.0  # how long after an edit a hook of the user's may still rewrite the file
HALF_RESTORED = ".cl-undo.part"  # what a killed undo may leave beside a file
_OWN_STATE = ("/.context/sessions/", "/.context/archived/", "/.context/pruned/", "/.context/tmp/")
_OWN_FILES = ("/.context/.gitignore", f"/{HALF_RESTORED}")
# What running tests leaves behind in a repository that has not ignored it.
_CACHES = ("/__pycache__/", "/.pytest_cache/", "/.mypy_cache/", "/.ruff_cache/", "/.hypothesis/")
# What a test runner writes: by a folder above it, the end of its name, or its opening lines.
_GENERATED_FOLDERS = """
    __snapshots__ __image_snapshots__ __screenshots__ __generated__ snapshots _snaps golden goldens
    cassettes generated coverage htmlcov .nyc_output test-results test-reports playwright-report
    proptest-regressions node_modules .tox .nox .gradle
"""
_GENERATED_ENDS = """
    .snap .snap.new .snapshot .ambr .golden .approved.txt .received.txt .verified.txt .pyc .class
    .o .log .lock -lock.json -lock.yaml go.sum .tsbuildinfo .coverage coverage.xml coverage.out
    coverage.json lcov.info junit.xml report.xml results.xml _pb2.py .pb.go
"""
_GENERATED_MARKS = (b"@generated", b"DO NOT EDIT")


def is_generated(path: str, root: str) -> bool:
    """Tells whether it is a test's snapshot or a tool's output, which no person would write."""
    folders = path.removeprefix(root).split("/")[:-1]
    if path.endswith(tuple(_GENERATED_ENDS.split())):
        return True
    if not set(folders).isdisjoint(_GENERATED_FOLDERS.split()):
        return True
    is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
    return is_readable and any(mark in (read_bytes(path, 500) or b"") for mark in _GENERATED_MARKS)


def formatted_by(call: CallTimes) -> float:
    """Returns until when a hook of the user's may have rewritten the files that a call wrote."""
    return min(call.followed_at, call.end + FORMATTER_SECONDS)


def is_own_state(path: str) -> bool:
    return any(folder in f"/{path}" for folder in _OWN_STATE)


def is_work(path: str) -> bool:
    path = f"/{path}"
    is_leftover = path.endswith(_OWN_FILES) or any(folder in path for folder in _CACHES)
    return not is_leftover and not is_own_state(path)


def note_writes(paths: SessionPaths, files: Iterable[str]) -> None:
    """Notes what a call is about to write. It is a prediction: the user may yet refuse the call."""
    if lines := [dumps([file]) for file in files]:
        append_line(paths.writes, "\n".join(lines))


def predicted_writes(paths: SessionPaths) -> set[str]:
    return {line[0] for line in read_json_lines(paths.writes)}
