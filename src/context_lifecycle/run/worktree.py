"""`--worktree NAME`: a checkout of the run's own, on the branch `cl/NAME`."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shlex
import shutil
from dataclasses import dataclass, field

from context_lifecycle.changes.account import Account
from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.config.paths import UserPaths, is_safe_id
from context_lifecycle.errors import LockTimeout, Refused
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.files import remove, write_atomic
from context_lifecycle.io.lock import Lock
from context_lifecycle.session.state import Session
from context_lifecycle.text import count

INCLUDE_FILE = ".worktreeinclude"
_ADDING_SECONDS = 600.0  # Git cannot add two worktrees at once, and a large one takes a while


@dataclass
class Worktree:
    """No other run can open it until `close`, or until this process ends."""

    source: str  # the person's checkout
    folder: str
    branch: str
    started_from: str = ""  # the commit, if this run made it; an earlier run's is never removed
    _held: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    @property
    def is_new(self) -> bool:
        """Its set-up has yet to succeed."""
        return os.path.exists(self._mark("new"))

    def mark_set_up(self) -> None:
        remove(self._mark("new"))

    def _mark(self, kind: str) -> str:
        parent, name = os.path.split(self.folder)
        return f"{parent}/.{name}.{kind}"

    def close(self, session: Session | None = None) -> list[str]:
        """Remove it if it holds no work. Returns what to tell the person."""
        with self._held:
            known = filter(None, (git.head(self.source), self.started_from))
            tips = ("HEAD", f"refs/heads/{self.branch}")
            commits = git.ask_git(self.folder, "rev-list", "--count", *tips, "--not", *known)
            dirty = git.dirty_paths(self.folder)
            # Only the account knows of new files that Git ignores.
            changed = Account(session).files() if session and commits == "0" else []
            is_used = any(file.path.startswith(f"{self.folder}/") for file in changed)
            is_empty = commits == "0" and dirty == [] and not is_used
            if is_empty and self.started_from and self._remove():
                return [f"The worktree held no work, so it and the branch {self.branch} are gone."]
            return self._next_steps(int(commits or 0), len(dirty or ()))

    def _remove(self) -> bool:
        with _adding_lock(self.folder):
            if git.ask_git(self.source, "worktree", "remove", self.folder) is None:
                return False
            git.ask_git(self.source, "branch", "--delete", "--force", self.branch)
        self.mark_set_up()
        return True

    def _next_steps(self, commits: int, dirty: int) -> list[str]:
        branch, folder = shlex.quote(self.branch), shlex.quote(self.folder)
        lines = [f"The work is on the branch {self.branch}, {count(commits, 'commit')} ahead."]
        if dirty:
            lines.append(f"Not committed: {count(dirty, 'file')}; see `git -C {folder} status`.")
        return [
            *lines,
            f"  Review:  git diff HEAD...{branch}",
            f"  Merge:   git merge {branch}",
            f"  Discard: git worktree remove --force {folder} && git branch -D {branch}",
        ]


def open_worktree(checkout: str, name: str) -> Worktree:
    """The worktree of that name, made from the checkout's HEAD if there is none yet."""
    source, branch = checkout_of(checkout), f"cl/{name}"
    if not source:
        problem = f"--worktree needs a Git repository, and {checkout} is in none."
        raise Refused(problem, "run `git init` and commit, or drop --worktree.")
    if not is_safe_id(name) or git.ask_git(source, "check-ref-format", branch) is None:
        problem = f"{name!r} cannot name a worktree and its branch."
        raise Refused(problem, "use letters, digits, `-` and `_`, and begin with a letter.")
    git.git_bytes(source, "rev-parse", "--git-dir")  # for its reason, if Git will not work here
    if not git.head(source):
        raise Refused(f"{source} has no commit to make a worktree from.", "commit once first.")
    folder = _folder_for(source, name)
    worktree = Worktree(main_checkout(source) if source == folder else source, folder, branch)
    try:
        worktree._held.enter_context(Lock(worktree._mark("lock"), seconds=0))
    except LockTimeout:
        problem = f"Another `cl run` is at work in the worktree {name}."
        raise Refused(problem, "wait for it, or choose another name.") from None
    if checkout_of(folder) != folder:
        with contextlib.ExitStack() as on_failure, _adding_lock(folder):
            on_failure.push(worktree._held)
            _add(worktree)
            on_failure.pop_all()
    if worktree.is_new:
        _copy_included(worktree.source, folder)
    return worktree


def _folder_for(source: str, name: str) -> str:
    main = main_checkout(source)
    repository = f"{os.path.basename(main)}-{hashlib.sha256(os.fsencode(main)).hexdigest()[:8]}"
    return os.path.realpath(f"{UserPaths(os.environ).worktrees}/{repository}/{name}")


def _adding_lock(folder: str) -> Lock:
    return Lock(f"{os.path.dirname(folder)}/.lock", _ADDING_SECONDS)


def _add(worktree: Worktree) -> None:
    """A branch that is left from an earlier run is taken up where it stands."""
    source, folder, branch = worktree.source, worktree.folder, worktree.branch
    if not os.path.exists(folder):  # Git may still list one that was deleted by hand
        git.ask_git(source, "worktree", "remove", folder)
    if git.ask_git(source, "rev-parse", "-q", "--verify", f"refs/heads/{branch}"):
        target = [folder, branch]
    else:
        worktree.started_from = git.head(source)
        target = ["--no-track", "-b", branch, folder, worktree.started_from]
    write_atomic(worktree._mark("new"), "", sync=False)
    git.git_bytes(source, "worktree", "add", "--quiet", *target, timeout=_ADDING_SECONDS)


def _copy_included(source: str, folder: str) -> None:
    """The files that `.worktreeinclude` lists, in `.gitignore`'s syntax, and that Git ignores."""
    if not os.path.isfile(f"{source}/{INCLUDE_FILE}"):
        return
    matching = ("ls-files", "-z", "--others", "--ignored")
    listed = git.git_fields(source, *matching, f"--exclude-from={INCLUDE_FILE}")
    for name in set(listed).intersection(git.git_fields(source, *matching, "--exclude-standard")):
        copy = f"{folder}/{name}"
        if not (is_own_state(name) or name.endswith("/") or os.path.lexists(copy)):
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copy2(f"{source}/{name}", copy, follow_symlinks=False)
