"""Reads the config, handoff and record that bind a session, even after Git has taken them away.

Each is copied to the session's `tmp/` whenever it is read. `git clean -fdx` reaches that too, so an
open session has spare copies of the last two in Git's own folder, as the config has for a branch.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from context_lifecycle.config import documents
from context_lifecycle.config.anchor import is_kept_outside
from context_lifecycle.config.paths import (
    SessionPaths,
    config_file,
    last_config_file,
    make_tmp_dir,
    own_config_file,
)
from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.files import read_bytes, remove, write_atomic
from context_lifecycle.models.checkpoint import SessionRecord
from context_lifecycle.models.config import CLConfig, WorkerConfig
from context_lifecycle.models.handoff import (
    Assignment,
    BudgetFields,
    Lease,
    ScopeFields,
    WorkerHandoff,
    WorkerScope,
)

_OWN_CONFIG = ".context/config.yaml"


@dataclass
class BindingDocuments:
    config: CLConfig
    handoff: WorkerHandoff  # the default worker's terms, when the session has no handoff
    record: SessionRecord
    handoff_path: str = ""
    cautions: list[str] = field(default_factory=list)
    problem: str = ""  # the first broken file; defaults stand in for it


def handoff_for(worker: WorkerConfig | None) -> WorkerHandoff:
    """Turns a worker's terms into a handoff, in which only what the worker states counts as set."""
    if worker is None:
        return WorkerHandoff(worker_scope=WorkerScope(), lease=Lease())
    stated = worker.model_dump(exclude_unset=True)

    def part(model: type[Assignment | ScopeFields | BudgetFields]) -> dict[str, object]:
        return {name: value for name, value in stated.items() if name in model.model_fields}

    return WorkerHandoff.model_validate(
        {
            **part(Assignment),
            "target_worker_id": worker.id,
            "task_description": worker.task,
            "worker_scope": WorkerScope.model_validate(part(ScopeFields)),
            "lease": Lease.model_validate(part(BudgetFields)),
        }
    )


def read_binding_documents(paths: SessionPaths) -> BindingDocuments:
    """Never raises for a broken file: a checkpoint has to be savable regardless."""
    found = BindingDocuments(CLConfig(), WorkerHandoff(), SessionRecord())
    for read in (_read_config, _read_handoff, _read_record):
        try:
            read(paths, found)
        except InvalidFile as error:
            found.problem = found.problem or str(error)
    return found


def _read_config(paths: SessionPaths, found: BindingDocuments) -> None:
    anchor, kept = paths.anchor, paths.kept("config")
    path = config_file(anchor)
    found.config = documents.load(path, CLConfig, anchor) if path else CLConfig()
    if path and found.config.model_fields_set:
        _keep(path, kept)
        remember_config(anchor)
    elif os.path.exists(kept):  # an editor or Git has emptied it, or taken it away
        found.config = documents.load(kept, CLConfig, anchor)
        state = f"{paths.shown(path)} is empty" if path else f"{_OWN_CONFIG} is gone"
        found.cautions.append(f"{state}. This session keeps its terms; a new one would have none.")
        return
    if path or is_kept_outside(anchor):  # an anchor of format 0.1 needs no config
        found.cautions += config_cautions(anchor, found.config)


def config_cautions(anchor: str, config: CLConfig) -> Iterator[str]:
    """Says how the config binds less than its user would expect."""
    path = config_file(anchor)
    if not path and is_kept_outside(anchor):
        yield "Your own config is gone, so new sessions have no lease. Run `cl init --global`."
    elif not path:
        yield f"{_OWN_CONFIG} is gone, so new sessions have no lease. Restore it, or run `cl init`."
    elif path == last_config_file(anchor):
        yield (
            f"{_OWN_CONFIG} is gone, perhaps with a change of branch, so the last config that "
            "was seen here applies. Restore it, or run `cl init` or `cl uninstall`."
        )
    elif not config.model_fields_set:
        name = path.removeprefix(f"{anchor}/")
        yield f"{name} is empty, so no conversation has a lease. Run `cl init --force`."
    if config.worker("default") and not config.default_worker:
        yield (
            "The worker `default` is never used, since the config has no "
            "`default_worker`. Add the line `default_worker: default`."
        )


def remember_config(anchor: str) -> None:
    """Keeps the config for a branch that has none, unless the user's own stands in there."""
    own, last = own_config_file(anchor), last_config_file(anchor)
    if own and last and not is_kept_outside(anchor):
        _keep(own, last, makes_folder=True)


def _read_handoff(paths: SessionPaths, found: BindingDocuments) -> None:
    kept = paths.kept("handoff")
    if newest := documents.newest_handoff(paths):
        found.handoff_path, found.handoff = newest
        return _keep(found.handoff_path, kept)
    if os.path.exists(kept):
        handoff = documents.load(kept, WorkerHandoff, paths.anchor)
        # Deleting a hand-written handoff lifts it. Losing the folder, or one of ours, does not.
        if handoff.session_id or not os.path.isdir(paths.handoffs):
            found.handoff_path, found.handoff = kept, handoff
            return None
        with contextlib.suppress(OSError):
            remove(kept)
    found.handoff = handoff_for(found.config.worker(found.config.default_worker))
    return None


def _read_record(paths: SessionPaths, found: BindingDocuments) -> None:
    kept = paths.kept("session")
    for path in (paths.record, kept):
        if os.path.exists(path):
            found.record = documents.load(path, SessionRecord, paths.anchor)
            return _keep(path, kept)
    return None


def save_spares(paths: SessionPaths) -> None:
    for kept, spare in _spares(paths).items():
        _keep(kept, spare, makes_folder=True)


def restore_spares(paths: SessionPaths) -> None:
    for kept, spare in _spares(paths).items():
        if os.path.exists(spare):
            make_tmp_dir(paths.anchor)
            _keep(spare, kept, makes_folder=True)


def discard_spares(paths: SessionPaths) -> None:
    for spare in _spares(paths).values():
        with contextlib.suppress(OSError):
            remove(spare)


def _spares(paths: SessionPaths) -> dict[str, str]:
    """Maps each kept document to its spare. Sessions outside the repository need none."""
    names = () if is_kept_outside(paths.anchor) else ("session", "handoff")
    return {paths.kept(name): spare for name in names if (spare := paths.spare(name))}


def _keep(path: str, copy: str, *, makes_folder: bool = False) -> None:
    """Copies a document. A folder that cannot be written costs only the copy."""
    with contextlib.suppress(OSError):
        content, has_folder = read_bytes(path), os.path.isdir(os.path.dirname(copy))
        if content not in (None, read_bytes(copy)) and (has_folder or makes_folder):
            write_atomic(copy, content or b"", sync=False)
