"""Moving a store's commits between clones. It commits only merges, and never forces."""

from __future__ import annotations

import os
import shlex
import subprocess
from contextlib import ExitStack

from context_lifecycle.config.paths import INDEX_NAME, own_config_file
from context_lifecycle.errors import CLError, Refused
from context_lifecycle.io.files import Lock
from context_lifecycle.io.git import ask_git, current_branch, dirty_paths, run_git
from context_lifecycle.memory.check import mend_index
from context_lifecycle.memory.note import ATTRIBUTES, add_lines
from context_lifecycle.memory.note_store import Store
from context_lifecycle.record import Record
from context_lifecycle.secrets import redact
from context_lifecycle.text import one_line

_NETWORK_SECONDS = 120.0
_TEMPLATE_LOCK = "agent-memory-sync.lock"  # a folder, held by the Agent Memory Template's script
_FROM_UPSTREAM = ("--no-autostash", "@{upstream}")
# For the whole clone, since a store that is older than its `.gitattributes` has none.
_UNION = tuple(f"{name} merge=union" for name in (INDEX_NAME, ATTRIBUTES))


class Synced(Record):
    checkout: str
    branch: str
    upstream: str
    ahead: int
    behind: int
    pulled: int
    pushed: int


def sync(store: Store, action: str) -> Synced:
    """`status` fetches and compares, `pull` also merges, and `push` also sends."""
    git = _Git(store)
    if action != "status" and git.checkout != store.root and own_config_file(git.checkout):
        problem = f"The store lies in the project's own repository, {git.checkout}."
        raise Refused(problem, "commit and push its notes with the rest of the project.")
    with ExitStack() as held:
        held.enter_context(Lock(git.own_file("cl-memory-sync.lock"), _NETWORK_SECONDS))
        if os.path.isdir(theirs := git.own_file(_TEMPLATE_LOCK)):
            raise Refused(f"Another sync holds {theirs}.", "wait; if none is running, remove it.")
        branch, remote, ref = git.upstream()
        git.run("fetch", "--", remote)
        held.enter_context(store.locked())
        store.sweep()
        git.require_clean()
        ahead, behind = git.distance(remote, branch)
        if pulled := behind if action != "status" else 0:
            if ahead:
                _merge(git, store)
            else:
                git.run("merge", "--ff-only", *_FROM_UPSTREAM)
            ahead, _ = git.distance(remote, branch)
        if pushed := ahead if action == "push" else 0:
            git.run("push", "--no-follow-tags", "--", remote, f"HEAD:{ref}")
    return Synced(
        checkout=git.checkout,
        branch=branch,
        upstream=f"{redact(remote)}/{ref.removeprefix('refs/heads/')}",
        ahead=ahead - pushed,
        behind=behind - pulled,
        pulled=pulled,
        pushed=pushed,
    )


def _merge(git: _Git, store: Store) -> None:
    """Joins two lines of history. If that fails, the clone is left as it was."""
    add_lines(git.own_file("info/attributes"), _UNION)
    try:
        git.run("merge", "--no-ff", "--no-commit", *_FROM_UPSTREAM)
        for path in git.paths("diff", "--cached", "--diff-filter=M"):
            if os.path.basename(path) == INDEX_NAME:
                _tidy_index(git, os.path.dirname(os.path.join(git.checkout, path)), store)
        git.run("commit", "--no-edit")
    except BaseException as error:
        clashes = git.paths("diff", "--diff-filter=U")
        ask_git(git.checkout, "merge", "--abort")
        if clashes and isinstance(error, CLError):
            problem = f"Both clones changed {one_line(', '.join(clashes))}. Nothing was merged."
            fix = f"run `{git.typed} merge @{{upstream}}`, settle those, commit, and sync again."
            raise Refused(problem, fix) from None
        raise


def _tidy_index(git: _Git, folder: str, held: Store) -> None:
    """Keeping both sides' lines brings back one that the other side changed or dropped."""
    merged = held if os.path.samefile(folder, held.root) else Store(folder)
    mend_index(merged, adds_orphans=False)
    written = filter(os.path.exists, map(merged.file, (INDEX_NAME, ATTRIBUTES)))
    git.run("add", "--", *(f":(literal){path}" for path in written))


class _Git:
    def __init__(self, store: Store) -> None:
        self.checkout = ask_git(store.root, "rev-parse", "--show-toplevel") or store.root
        self.typed = f"git -C {shlex.quote(self.checkout)}"
        if not ask_git(self.checkout, "rev-parse", "--git-dir"):
            fix = f"clone one there, or run `{self.typed} init`, commit, and add a remote."
            raise Refused(f"{store.root} is not in a Git repository.", fix)

    def run(self, *args: str) -> str:
        try:
            result = run_git(self.checkout, *args, timeout=_NETWORK_SECONDS)
            reason = redact(result.stderr) if result.returncode else None
        except subprocess.TimeoutExpired:
            reason = f"no answer in {_NETWORK_SECONDS:g} seconds."
        if reason is not None:
            fix = f"run `{self.typed} {args[0]}` to see what Git needs, then sync again."
            raise CLError(f"git {args[0]} failed: {one_line(reason, 400)}", fix)
        return result.stdout.strip()

    def paths(self, command: str, *args: str) -> list[str]:
        names = ask_git(self.checkout, command, "--name-only", "-z", *args) or ""
        return list(filter(None, names.split("\0")))

    def own_file(self, name: str) -> str:
        return os.path.join(self.checkout, self.run("rev-parse", "--git-path", name))

    def upstream(self) -> tuple[str, str, str]:
        """Returns the branch, its remote, and its ref there."""
        branch = current_branch(self.checkout)
        if not branch:
            fix = f"finish any rebase, or run `{self.typed} switch BRANCH`."
            raise Refused(f"{self.checkout} is not on a branch, so it has no upstream.", fix)
        remote = ask_git(self.checkout, "config", f"branch.{branch}.remote")
        ref = ask_git(self.checkout, "config", f"branch.{branch}.merge")
        if not remote or not ref:
            raise self.no_upstream("origin", branch)
        return branch, remote, ref

    def no_upstream(self, remote: str, branch: str) -> Refused:
        steps = [f"push -u {shlex.quote(redact(remote))} {shlex.quote(branch)}"]
        steps[:0] = [] if ask_git(self.checkout, "remote") else ["remote add origin URL"]
        fix = "commit, then run " + " and ".join(f"`{self.typed} {step}`" for step in steps) + "."
        return Refused(f"Branch {branch} of {self.checkout} has no upstream.", fix)

    def require_clean(self) -> None:
        if paths := dirty_paths(self.checkout):
            shown = one_line(", ".join(paths), 200)
            fix = f"review them, then run `{self.typed} add -A` and `{self.typed} commit`."
            raise Refused(f"{self.checkout} is dirty, with uncommitted changes: {shown}.", fix)

    def distance(self, remote: str, branch: str) -> tuple[int, int]:
        """Tells how many commits the clone is ahead of its upstream, and behind it."""
        if not ask_git(self.checkout, "rev-parse", "-q", "--verify", "@{upstream}"):
            raise self.no_upstream(remote, branch)
        counts = self.run("rev-list", "--left-right", "--count", "HEAD...@{upstream}")
        ahead, behind = map(int, counts.split())
        return ahead, behind
