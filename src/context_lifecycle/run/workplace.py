"""Where a run works, and so how a cycle is told apart, undone and committed.

In a run's own copy nobody else works, so Git is the truth. In the person's checkout only the
session's snapshots can tell its changes from theirs.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from context_lifecycle.changes import account, snapshots
from context_lifecycle.changes.account import Account, FileChange, patch_of
from context_lifecycle.changes.scan import own_git_dir
from context_lifecycle.changes.sharing import is_all_its_own
from context_lifecycle.changes.undo import undo
from context_lifecycle.errors import CLError
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.commands import Outcome
from context_lifecycle.lifecycle.completion import Check
from context_lifecycle.models.run import CycleRecord
from context_lifecycle.run.checks import Checker
from context_lifecycle.run.output import tell
from context_lifecycle.run.state import Run
from context_lifecycle.sandbox.commands import confined
from context_lifecycle.session.state import Session
from context_lifecycle.workspace.commits import Committed, commit_command, commit_message
from context_lifecycle.workspace.copy import WorkingCopy
from context_lifecycle.workspace.repository import Repo

_HOOK_SECONDS = 600.0
_REFUSAL_CHARACTERS = 2_000
_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


class Workplace(Protocol):
    def gather(self) -> list[str]:
        """Tidies up after an agent. Returns sentences about work that it left aside."""

    def changed_files(self, cycle: CycleRecord) -> list[str]:
        """Lists what the cycle changed, from the checkout's root."""

    def fingerprint(self) -> str:
        """Gives a value that is equal at two moments if the files are the same."""

    def undo(self, cycles: Sequence[CycleRecord]) -> None:
        """Puts the files back as they were before the first of those cycles."""

    def commit(self, message: str) -> Committed:
        """Commits all work so far, with the project's hooks."""

    def diff(self) -> str:
        """Gives the whole of the run's work as a patch."""

    def undo_review(self, session: Session) -> None:
        """Takes back whatever a reviewer changed."""


def workplace_of(run: Run, checker: Checker) -> Workplace:
    def run_git(argv: Sequence[str], variables: Mapping[str, str] | None = None) -> Outcome:
        root = run.copy.folder if run.copy else run.record.repo
        call = confined(run.session.read(), argv, root, {**checker.env, **(variables or {})})
        return checker.execute("the commit", Check("git commit", root, _HOOK_SECONDS), call)

    return InCopy(run, run.copy, run_git) if run.copy else InPlace(run, run_git)


class InCopy:
    def __init__(self, run: Run, copy: WorkingCopy, run_git: Callable[..., Outcome]) -> None:
        self._record, self._copy, self._run_git = run.record, copy, run_git

    def gather(self) -> list[str]:
        return self._copy.gather(self._record.tip)

    def changed_files(self, cycle: CycleRecord) -> list[str]:
        trees = (self._record.baseline.tree or self._record.tip, self._copy.tree())
        return git.git_fields(self._copy.folder, "diff-tree", "-r", "-z", "--name-only", *trees)

    def fingerprint(self) -> str:
        return self._copy.tree()

    def undo(self, cycles: Sequence[CycleRecord]) -> None:
        last = cycles[-1]
        saved = self._go_back(f"cycle-{last.number}")
        last.undone_commit = last.undone_commit or saved

    def _go_back(self, label: str) -> str:
        baseline = self._record.baseline
        saved = self._copy.set_aside(label, self._record.tip)
        if baseline.tree:  # kept work that a hook would not let into a commit
            source = f"--source={baseline.tree}"
            git.git_bytes(self._copy.folder, "restore", "--worktree", source, ":/", timeout=None)
        return saved

    def commit(self, message: str) -> Committed:
        return self._copy.commit(message, since=self._record.tip, run=self._run_git)

    def diff(self) -> str:
        ends = (self._record.base, self._record.tip)
        patch = git.git_bytes(self._copy.folder, "diff-tree", "-p", "-M", *ends, timeout=None)
        return patch.decode(errors="replace")

    def undo_review(self, session: Session) -> None:
        self.gather()
        if self._copy.beyond(tip := self._record.tip) or git.head(self._copy.folder) != tip:
            self._go_back(f"review-{len(self._record.reviews)}")


class InPlace:
    def __init__(self, run: Run, run_git: Callable[..., Outcome]) -> None:
        self._run, self._root, self._run_git = run, run.record.repo, run_git

    def gather(self) -> list[str]:
        return []

    def changed_files(self, cycle: CycleRecord) -> list[str]:
        session = self._run.session
        with contextlib.suppress(CLError):  # a resumed cycle's snapshots may be on another machine
            files = Account(session).files(cycle.start_point, cycle.end_point)
            return [os.path.relpath(f.path, session.checkout) for f in files if f.is_in_a_checkout]
        return []

    def fingerprint(self) -> str:
        return account.fingerprint(self._run.session)

    def undo(self, cycles: Sequence[CycleRecord]) -> None:
        if not cycles[0].start_point:
            raise CLError("No snapshot was taken before it.")
        undone = undo(self._run.session, to=cycles[0].start_point)
        for path, why in undone.seen_from(self._run.session.checkout).skipped:
            tell(f"Not undone: {path} ({why})")

    def diff(self) -> str:
        work = Account(session := self._run.session)
        patch = patch_of(work.files(), work.blobs, session.checkout) if work.logs else b""
        return patch.decode(errors="replace")

    def undo_review(self, session: Session) -> None:
        if account.changed_files(session):
            undo(session)

    def commit(self, message: str) -> Committed:
        """Commits the run's own changes alone. What others have staged stays staged."""
        session, names, left_out = self._run.session, [], []
        if not self._run.plan.options.commit:
            return Committed()
        dirty = {name.rstrip("/") for name in git.dirty_paths(self._root) or ()}
        for file in Account(session).touched():
            name = os.path.relpath(file.path, self._root)
            if name not in dirty:
                if self._is_elsewhere(file):
                    left_out.append((name, "it is in another repository"))
            elif why := self._objection(name, file):
                left_out.append((name, why))
            else:
                names.append(name)
        names += sorted(self._taken_back(dirty).difference(names, dict(left_out)))
        if not names:
            return Committed(left_out=left_out)
        try:
            commit, refusal = self._commit_only(names, message)
        except git.GitError as error:
            commit, refusal = "", error.problem
        with session:
            session.record("commit", passed=not refusal, output=refusal[-800:])
        snapshots.take(session, "")  # a hook may have reformatted the work
        return Committed(commit, refusal, left_out)

    def _taken_back(self, dirty: set[str]) -> set[str]:
        """Names what was committed during the run and then put back, which no snapshot shows."""
        record, diff = self._run.record, ("diff", "--name-only", "-z", "--no-renames")
        if not record.base:
            return set()
        committed = dirty.intersection(git.git_fields(self._root, *diff, record.base, "HEAD", "--"))
        differing = git.git_fields(self._root, *diff, record.base, "--") if committed else ()
        untracked = Repo(self._root).untracked() if committed else ()
        return committed.difference(differing, untracked, record.baseline.dirty_before or ())

    def _is_elsewhere(self, file: FileChange) -> bool:
        is_changed = file.is_in_a_checkout and not file.before.same_as(file.after)
        return is_changed and checkout_of(os.path.dirname(file.path)) != self._root

    def _objection(self, name: str, file: FileChange) -> str:
        if name in (self._run.record.baseline.dirty_before or ()):
            return "it had uncommitted changes before the run"
        if file.after.unkept:
            return f"it is {file.after.unkept}"
        return "" if is_all_its_own(file) else "someone else has changed it too"

    def _commit_only(self, names: Sequence[str], message: str) -> tuple[str, str]:
        """Gives the commit, or the refusal. With an index of its own, no kill leaves a lock."""
        root, git_dir = self._root, own_git_dir(self._root)
        for mark, operation in _UNDER_WAY.items():
            if os.path.exists(f"{git_dir}/{mark}"):
                return "", f"A {operation} is in progress. Finish it or abort it."
        listing = b"".join(os.fsencode(name) + b"\0" for name in names)
        with tempfile.TemporaryDirectory() as folder:
            own = {"GIT_INDEX_FILE": f"{folder}/index"}
            if git.head(root):
                shutil.copy2(f"{git_dir}/index", own["GIT_INDEX_FILE"])  # it knows the files' times
                git.git_bytes(root, "read-tree", "--reset", "HEAD", env=own)
            staging = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            git.git_bytes(root, *staging, given=listing, env=own)
            outcome = None
            if git.git_bytes(root, "diff", "--cached", "--name-only", env=own):
                with open(f"{folder}/message", "w", errors="replace") as text:
                    text.write(commit_message(message))
                outcome = self._run_git(commit_command(root, text.name), own)
        if outcome and not outcome.passed:
            return "", f"`git commit` {outcome.describe(_REFUSAL_CHARACTERS)}"
        catch_up = ("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
        git.git_bytes(root, "--literal-pathspecs", *catch_up, given=listing)
        return git.head(root) if outcome else "", ""
