"""How the files differ from what a checkpoint saw, and which of them do not parse."""

from __future__ import annotations

import os
from collections.abc import Iterator

from context_lifecycle.changes.unparsable import syntax_error
from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.checkpoint import observed
from context_lifecycle.io import git
from context_lifecycle.models.checkpoint import LoopCheckpoint

_PARSED_FILES = 100  # the latest: a session's start must not wait for thousands


def unparsable(checkout: str, checkpoint: LoopCheckpoint) -> list[str]:
    names = checkpoint.observed.files_changed[::-1][:_PARSED_FILES]
    errors = {name: syntax_error(os.path.join(checkout, name)) for name in names}
    return [f"{name} {error}" for name, error in errors.items() if error]


def changed_since(checkout: str, checkpoint: LoopCheckpoint) -> Iterator[str]:
    then = checkpoint.observed.git
    for name, digest in checkpoint.observed.evidence.items():
        if (now := observed.file_digest(checkout, name)) != digest:
            yield f"Evidence {name} {'is missing' if now == 'missing' else 'has changed'}."
    if not then.head:
        return
    branch = git.ask_git(checkout, "branch", "--show-current")
    if branch is not None and branch != then.branch:
        yield f"The branch is now {branch or '(detached)'}; it was {then.branch or '(detached)'}."
    committed = git.paths_committed_since(checkout, then.head)
    if names := [name for name in committed if not is_own_state(name)]:
        log = git.ask_git(
            checkout, "log", "-3", "--format=%s", "--end-of-options", f"{then.head}..HEAD"
        )
        yield f"New commits ({'; '.join((log or '').splitlines())}) touch {', '.join(names)}."
    dirty = [name for name in git.dirty_paths(checkout) or () if not is_own_state(name)]
    was_dirty, is_dirty = set(then.dirty), {*dirty, *committed}
    if len(was_dirty) < observed.MAX_FILES and (fresh := [n for n in dirty if n not in was_dirty]):
        yield f"Newly modified: {', '.join(fresh)}."
    if gone := [name for name in then.dirty if name not in is_dirty]:
        yield f"Uncommitted changes that are not here: {', '.join(gone)}."
