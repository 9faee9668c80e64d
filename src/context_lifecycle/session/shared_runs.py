"""The copy of a run's record that Git carries, in its session's `runs/RUN_ID.NUMBER.yaml`.

Each ending adds a file, so Git never sees one change. Version 1.0 kept no other record, and added
a file for every cycle as well.
"""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator

from context_lifecycle.config import documents
from context_lifecycle.config.paths import SessionPaths, is_safe_id, session_ids
from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.git import ask_git, current_branch
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.loop import flag_of
from context_lifecycle.models.run import Amounts, RunRecord
from context_lifecycle.session.state import Session

_NAME = re.compile(r"(run-[\w-]+)\.(\d+)\.yaml")
# These hold prompts and this machine's paths, or would let a repository's file loosen a resume.
_LOCAL = {
    *("anchor", "repo", "worktree", "tip", "log", "lease", "client_args", "no_sandbox"),
    *("command", "baseline", "windows", "check_places", "task_list", "list_process"),
}


def share(run: RunRecord, session: Session) -> None:
    """Saves the copy. If that would be too large to read, the earliest cycles are left out."""
    paths = session.paths
    words = ["cl", "night" if run.is_night else "run", "--resume", "--session", paths.session_id]
    program = [] if run.is_night else ["--", run.command.partition(" ")[0]]
    fields = run.model_dump(exclude=_LOCAL) | {"resume_command": shlex.join([*words, *program])}
    copy = RunRecord.model_validate(session.portable().data(fields))
    path = f"{paths.runs}/{run.run_id}.{len(paths.files('runs')) + 1:04}.yaml"
    while copy.cycles[1:]:
        with contextlib.suppress(InvalidFile):
            return documents.save(path, copy)
        del copy.cycles[: len(copy.cycles) // 2]
    return documents.save(path, copy)


def read_shared(paths: SessionPaths) -> RunRecord | None:
    """Reads the last run that worked in this session. Only one from version 1.0 has a `repo`."""
    run = max(_newest_parts(paths), key=lambda part: part.started_at, default=None)
    if run is None:
        return None
    if run.name:
        fields = run.model_dump(exclude=_LOCAL) | {"anchor": paths.anchor}
        return RunRecord.model_validate(fields) if is_safe_id(run.name) else None
    return _upgraded(
        run if len(run.cycles) > 1 or run.max_cycles == 1 else _joined(run, paths), paths
    )


def _joined(own: RunRecord, paths: SessionPaths) -> RunRecord:
    """Gathers the cycles of a run that was killed from the folders of all its sessions."""
    names = session_ids(paths.anchor, "sessions", "archived")
    parts = [
        p for name in names for p in _newest_parts(SessionPaths(paths.anchor, name), own.run_id)
    ]
    parts.sort(key=lambda part: [cycle.number for cycle in part.cycles[-1:]])
    cycles = {cycle.number: cycle for part in parts for cycle in part.cycles}
    return parts[-1].model_copy(update={"cycles": [cycles[n] for n in sorted(cycles)]})


def _upgraded(old: RunRecord, paths: SessionPaths) -> RunRecord:
    """Fills in what a record of version 1.0 lacks."""
    fields = old.model_dump(exclude=_LOCAL - {"command"})
    flags = fields.pop("kept_flags", {})
    run = RunRecord.model_validate(fields | {"flags": flags})
    name = (run.branch or "").removeprefix("cl/")
    run.name, run.anchor = name if is_safe_id(name) else run.run_id, paths.anchor
    run.is_night = run.resume_command.startswith("cl night")
    for key in ("total_usd", "total_tokens"):
        if typed := re.search(rf" {flag_of(key)} ([\d.]+)", run.resume_command):
            run.flags[key] = typed[1]
    run.session_id, run.baseline.gate = paths.session_id, run.before.gate
    for cycle in run.cycles:
        cycle.runtime, run.session_id = run.runtime, cycle.session_id
        tokens = cycle.tokens or 0
        cycle.used = Amounts(tokens=tokens, usd=cycle.usd or 0, unpriced=0 if cycle.usd else tokens)
        cycle.is_pending = not cycle.ended or bool(run.gate_command and not cycle.gate)
        run.baseline.gate = cycle.gate if cycle.gate == "passed" else run.baseline.gate
    for cycle in run.cycles[:-1]:
        cycle.is_pending = False
    repo = checkout_of(paths.anchor) if os.path.exists(paths.journal) and run.branch else None
    if repo and (tip := ask_git(repo, "rev-parse", "-q", "--verify", f"refs/heads/cl/{run.name}")):
        run.repo, run.tip, run.worktree = repo, tip, os.path.expanduser(old.worktree or "")
        _find_commits(run)
    return run


def _find_commits(run: RunRecord) -> None:
    """Version 1.0 did not record where a branch began, and let an agent's commits onto it."""
    repo, own = run.repo, [cycle.commit for cycle in run.cycles if cycle.commit]
    run.base = ask_git(repo, "merge-base", "HEAD", run.tip) or run.tip
    run.base_branch = current_branch(repo)
    if own and run.base == run.tip:  # it has been merged, which hides where it began
        parent = ask_git(repo, "rev-parse", "-q", "--verify", "--end-of-options", f"{own[0]}^")
        run.base = parent or run.tip
    for cycle in (cycle for cycle in run.cycles if cycle.is_pending):
        log = ask_git(repo, "log", "--first-parent", "--format=%H %ct", f"{run.base}..{run.tip}")
        began = int(parse_time(cycle.started_at) or 0)
        commits = (line.split() for line in (log or "").splitlines())
        checked = next((one for one, at in commits if one in own or int(at) < began), run.base)
        run.baseline.unpublished = checked if checked != run.tip else ""  # a resume moves it back


def _newest_parts(paths: SessionPaths, only: str = "") -> Iterator[RunRecord]:
    """Yields for each run in this session its newest file that can be read."""
    versions: dict[str, dict[int, str]] = {}
    for path in paths.files("runs"):
        if (name := _NAME.fullmatch(os.path.basename(path))) and only in ("", name[1]):
            versions.setdefault(name[1], {})[int(name[2])] = path
    for files in versions.values():
        if part := _first_readable((files[n] for n in sorted(files, reverse=True)), paths.anchor):
            yield part


def _first_readable(files: Iterable[str], anchor: str) -> RunRecord | None:
    for path in files:
        with contextlib.suppress(InvalidFile):
            return documents.load(path, RunRecord, anchor)
    return None
