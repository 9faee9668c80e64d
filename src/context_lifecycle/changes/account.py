"""Which files a session has changed, from its own calls and from Git."""

from __future__ import annotations

import json
import os
import zlib

from context_lifecycle.io.files import (
    append_line,
    list_names,
    read_json_lines,
    read_state,
    write_state,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from context_lifecycle.journal.session import Session
    from context_lifecycle.store.paths import SessionPaths

_OWN_STATE = ("/.context/sessions/", "/.context/archived/", "/.context/pruned/", "/.context/tmp/")
# What running tests leaves behind in a repository that has not ignored it.
_CACHES = ("/__pycache__/", "/.pytest_cache/", "/.mypy_cache/", "/.ruff_cache/", "/.hypothesis/")
_FILE_TIME_SLACK_SECONDS = 0.05


def is_own_state(path: str) -> bool:
    return any(folder in f"/{path}" for folder in _OWN_STATE)


def is_work(path: str) -> bool:
    return not is_own_state(path) and not any(folder in path for folder in _CACHES)


def _signature(path: str) -> list[int] | None:
    try:
        stat = os.lstat(path)
    except OSError:
        return None
    return [stat.st_size, stat.st_mtime_ns]


def take_baseline(paths: SessionPaths, checkout: str) -> None:
    """Note what is dirty already, once for each checkout, so that the session is not blamed."""
    file = f"{paths.tmp}/baselines/{zlib.crc32(os.fsencode(checkout)):08x}"
    if os.path.exists(file):
        return
    from context_lifecycle.io import git

    names = git.dirty_paths(checkout)
    dirty = {name: _signature(f"{checkout}/{name}") for name in names or ()}
    state = {"checkout": checkout, "head": git.head(checkout), "dirty": dirty}
    write_state(file, {} if names is None else state)


def changed_in_git(paths: SessionPaths) -> list[str]:
    """The absolute paths that differ from the baselines, whether committed since or not."""
    from context_lifecycle.io import git

    changed = []
    for name in list_names(f"{paths.tmp}/baselines"):
        baseline = read_state(f"{paths.tmp}/baselines/{name}")
        if not baseline:
            continue
        checkout, before = baseline["checkout"], baseline["dirty"]
        names = {*before, *(git.dirty_paths(checkout) or ())}
        if baseline["head"]:
            names.update(git.paths_committed_since(checkout, baseline["head"]))
        changed += [
            f"{checkout}/{name}"
            for name in sorted(names)
            if name not in before or before[name] != _signature(f"{checkout}/{name}")
        ]
    return [path for path in changed if is_work(path) and not path.endswith("/")]


def out_of_scope(session: Session, changed: Iterable[str]) -> list[str]:
    from context_lifecycle.guard.safety.scope import change_is_out_of_scope

    scopes = tuple(holder.terms.scope for holder in session.holders)
    places = session.places()
    return [path for path in changed if change_is_out_of_scope(path, scopes, places)]


def note_writes(paths: SessionPaths, files: Iterable[str], *, happened: bool) -> None:
    """Before a call it is only a prediction: the user may yet refuse it."""
    if lines := [json.dumps([file, happened]) for file in files]:
        append_line(f"{paths.tmp}/writes.jsonl", "\n".join(lines))


def predicted_writes(paths: SessionPaths) -> set[str]:
    return {file for file, _ in read_json_lines(f"{paths.tmp}/writes.jsonl")}


def changed_by_calls(session: Session) -> list[str]:
    """The files that the session's calls wrote, which covers what Git does not track."""
    since = session.totals.started_at - _FILE_TIME_SLACK_SECONDS
    noted = read_json_lines(f"{session.paths.tmp}/writes.jsonl")
    return [
        file
        for file, happened in noted
        if is_work(file)
        and (happened or (os.path.isfile(file) and os.path.getctime(file) >= since))
    ]
