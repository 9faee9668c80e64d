"""Removes a run's working copy and branch, after saving for 30 days what only they hold."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Literal

from context_lifecycle.changes.snapshot_log import KEPT_DAYS, expire_discarded
from context_lifecycle.config.documents import load_config
from context_lifecycle.config.paths import UserPaths, new_id
from context_lifecycle.errors import CLError, Refused
from context_lifecycle.io.checkouts import common_git_dir
from context_lifecycle.io.files import write_atomic
from context_lifecycle.io.processes import is_running
from context_lifecycle.models.run import RunRecord
from context_lifecycle.session.runs import holding, is_under_way, load_run, save_run
from context_lifecycle.text import listed
from context_lifecycle.workspace.branch_state import branch_head, state_of
from context_lifecycle.workspace.copy import WorkingCopy, open_copy
from context_lifecycle.workspace.repository import Repo, is_checkout

Fate = Literal["merged", "discarded"]


@contextlib.contextmanager
def editing(chosen: RunRecord) -> Iterator[RunRecord]:
    """Locks an ended run that has a branch, and gives its whole record as it is now."""
    name = shlex.quote(chosen.name)
    if chosen.task_list and not chosen.branch:
        raise Refused(f"The task {chosen.name} has not started.", f"see `cl status --run {name}`.")
    if not chosen.branch:
        problem = f"The run {chosen.name} has no branch: it worked in your own files."
        raise Refused(problem, f"see `cl diff --run {name}`, or use `cl undo --run {name}`.")
    if is_under_way(chosen):
        raise Refused(f"{chosen.name} is still running.", f"wait, or end it with `cl stop {name}`.")
    with holding(chosen.anchor, chosen.name):
        if not (run := load_run(chosen.anchor, chosen.name)):
            problem = f"The run {chosen.name} is from another machine."
            raise Refused(problem, f"use Git on its branch, {chosen.branch}.")
        if run.worktree and checked_out_at(run) == run.worktree:  # version 1.0 made it
            if os.path.isdir(run.worktree):
                reopen_copy(run, lambda _: None)
                save_run(run)
            else:
                Repo(run.repo).git("worktree", "remove", run.worktree)
        yield run


def reopen_copy(run: RunRecord, tell: Callable[[str], None]) -> WorkingCopy:
    """Makes the copy again if it was deleted, and converts a linked worktree."""
    copy = open_copy(
        run.repo,
        run.name,
        base=run.base,
        tip=run.tip,
        task=run.task,
        tell=tell,
        branch=run.branch or "",
        not_sensitive=load_config(run.anchor).guard.not_sensitive,
    )
    run.worktree = copy.folder
    return copy


def copy_of(run: RunRecord) -> WorkingCopy:
    return WorkingCopy(run.repo, run.worktree or "", run.branch or "")


def checked_out_at(run: RunRecord) -> str:
    """Returns the person's checkout that has the run's branch checked out, if one does."""
    form, ref = "--format=%(worktreepath)", f"refs/heads/{run.branch}"
    return Repo(run.repo).ask("for-each-ref", form, ref) or ""


def discard(chosen: RunRecord) -> list[str]:
    """Returns what to tell the person."""
    if chosen.task_list and not chosen.branch:
        return [_discard_unstarted(chosen)]
    with editing(chosen) as run:
        if place := checked_out_at(run):
            raise Refused(f"{run.branch} is checked out in {place}.", "switch branches there.")
        if run.cleared_as and not os.path.isdir(run.worktree or "") and not branch_head(run):
            return [f"{run.name} was already {run.cleared_as}, and nothing is left of it."]
        fate: Fate = "merged" if state_of(run) == "merged" else "discarded"
        saved = clear(run, fate)
        done = f"Discarded {run.name}." if fate == "discarded" else f"{run.name} was merged."
        return [f"{done} Its branch and its working copy are gone.", *saved]


def _discard_unstarted(chosen: RunRecord) -> str:
    if is_running(chosen.list_process):
        fix = f"keep it from starting with `cl stop {shlex.quote(chosen.name)}`."
        raise Refused(f"{chosen.name} waits in a list that is at work.", fix)
    if run := load_run(chosen.anchor, chosen.name):
        run.cleared_as, run.waits_for, run.detail = "discarded", [], ""
        save_run(run)
    return f"Discarded {chosen.name}, which had not started. Tick it, or its list starts it again."


def clear(run: RunRecord, fate: Fate, *, keeps_branch: bool = False) -> list[str]:
    """Says how to get back what was saved. After a kill, it can be repeated."""
    copy, head = copy_of(run), branch_head(run)
    run.tip = head or run.tip
    said = _save(run, copy) if fate == "discarded" or _unsaved(copy) else []
    if not (head and keeps_branch):
        run.cleared_as = fate
        save_run(run)
    if head and not keeps_branch:
        if place := checked_out_at(run):
            said.append(f"The branch {run.branch} stays, since it is checked out in {place}.")
        else:
            Repo(run.repo).git("update-ref", "-d", f"refs/heads/{run.branch}", head)
    if run.worktree:
        copy.remove()
    return said


def clean_up(chosen: RunRecord) -> list[str]:
    """Removes the copy of a run that was merged or discarded by hand. It never fails."""
    if state_of(chosen) not in ("merged", "discarded"):
        return []  # without its lock, which would make a resume or an accept fail
    with contextlib.suppress(CLError, OSError), editing(chosen) as run:
        state, has_copy = state_of(run), os.path.isdir(run.worktree or "")
        if state != "merged" and state != "discarded":
            return []
        if unsaved := _unsaved(copy_of(run)):
            return [
                f"{run.name} is {state}, but its working copy holds unsaved work: {listed(unsaved)}"
                f". `cl discard {shlex.quote(run.name)}` saves that and removes the copy."
            ]
        saved = clear(run, state, keeps_branch=True)
        if has_copy:
            return [f"Removed the working copy of {run.name}, which is {state}.", *saved]
    return []


def _unsaved(copy: WorkingCopy) -> list[str]:
    return ["all its files"] if _has_lost_git(copy) else copy.unsaved() if copy.folder else []


def _has_lost_git(copy: WorkingCopy) -> bool:
    return os.path.isdir(copy.folder) and bool(copy.tip) and not copy.is_made


def _save(run: RunRecord, copy: WorkingCopy) -> list[str]:
    """Writes the commits to a bundle, and copies the files that no commit can hold."""
    expire_discarded()
    folder = f"{UserPaths(os.environ).discarded}/{new_id(run.name[:100], time.time())}"
    commits, files = {run.name: run.tip}, ["."] * _has_lost_git(copy)
    if is_whole := bool(copy.folder) and copy.is_made:
        copy.gather(copy.tip)
        commits |= _commits_in(copy, run)
        files = copy.outside_git()
    repos = [run.repo] * is_checkout(run.repo) + [copy.folder] * is_whole
    lines = []
    if _bundle(f"{folder}/work.bundle", repos, commits, run):
        words = ["git", "fetch", f"{folder}/work.bundle", "refs/heads/*:refs/heads/restored/*"]
        lines.append(f"  To get them back as the branches restored/...: {shlex.join(words)}")
    for name in files:
        source, target = f"{copy.folder}/{name}", os.path.normpath(f"{folder}/files/{name}")
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.isdir(source) and not os.path.islink(source):
            shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        elif os.path.islink(source) or os.path.isfile(source):
            shutil.copy2(source, target, follow_symlinks=False)
    lines += [f"  The files that Git does not hold are in {folder}/files"] * bool(files)
    kept = f" Its commits and unsaved files are kept for {KEPT_DAYS} days." * bool(lines)
    return [f"Its tip was {run.tip}.{kept}", *lines] if run.tip else lines


def _commits_in(copy: WorkingCopy, run: RunRecord) -> dict[str, str]:
    """Names the commits that only the copy holds. Its uncommitted files become one."""
    found = {f"undone-{c.number}": c.undone_commit for c in run.cycles if c.undone_commit}
    found |= {f"aside-{n}": commit for n, commit in enumerate(copy.stray_commits(), 1)}
    if copy.repo.id_of("HEAD") != run.tip or copy.repo.differences("HEAD", copy.tree()):
        found["uncommitted"] = copy.repo.commit_of(copy.tree(), "HEAD", "Uncommitted work\n")
    return {f"{run.name}-{label}": commit for label, commit in found.items()}


def _bundle(path: str, repos: list[str], commits: dict[str, str], run: RunRecord) -> bool:
    """Works in a repository that borrows the objects of `repos`, so that their refs stay."""
    if not repos:
        return False
    with tempfile.TemporaryDirectory() as folder:
        scratch, git_dirs = Repo(folder), [common_git_dir(repo) for repo in repos]
        hashes = Repo(repos[0]).git("rev-parse", "--show-object-format")
        scratch.git("init", "--quiet", "--template=", f"--object-format={hashes}")
        borrowed = "".join(f"{git_dir}/objects\n" for git_dir in git_dirs)
        write_atomic(f"{folder}/.git/objects/info/alternates", borrowed, sync=False)
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(f"{git_dirs[0]}/shallow", f"{folder}/.git")
        for name, commit in commits.items():
            scratch.ask("update-ref", f"refs/heads/{name}", commit)  # Git may have pruned it
        known = Repo(run.repo).ask("merge-base", "HEAD", run.base)
        wanted = ("--branches", *[f"^{known}"] * bool(known))
        if not scratch.git("rev-list", "-1", *wanted):
            return False
        os.makedirs(os.path.dirname(path), exist_ok=True)
        scratch.git("bundle", "create", "--quiet", path, *wanted)
    return True
