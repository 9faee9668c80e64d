"""`--commit`: a cycle's own changes become a commit, and nobody else's do."""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field

from context_lifecycle.changes import snapshots
from context_lifecycle.changes.account import Account, FileChange
from context_lifecycle.changes.scan import own_git_dir
from context_lifecycle.changes.sharing import is_all_its_own
from context_lifecycle.changes.snapshot_log import is_own_worktree
from context_lifecycle.errors import Refused
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.commands import run_limited
from context_lifecycle.sandbox.commands import confined_line
from context_lifecycle.secrets import redact
from context_lifecycle.session.state import Session

HOOK_SECONDS = 600.0
_REFUSAL_CHARACTERS = 2_000
_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}
_STAND_IN = ("-c", "user.name=cl", "-c", "user.email=cl@localhost")  # where Git knows nobody


@dataclass
class Committed:
    commit: str = ""  # empty: there was nothing to commit, or it was refused
    refusal: str = ""  # Git's or a hook's words
    skipped: list[tuple[str, str]] = field(default_factory=list)  # a name, and why


class Committer:
    """Made before the first cycle, so that it knows what was uncommitted before the run."""

    def __init__(self, checkout: str) -> None:
        root = checkout_of(checkout)
        if not root:
            problem = f"--commit needs a Git repository, and {checkout} is in none."
            raise Refused(problem, "run `git init`, or drop --commit.")
        git.git_bytes(root, "rev-parse", "--git-dir")  # for its reason, if Git will not work here
        self._root, self._is_alone = root, is_own_worktree(root)
        self._dirty_before = set() if self._is_alone else set(git.dirty_paths(root) or ())

    def commit(self, session: Session, message: str) -> Committed:
        """Also what an earlier cycle could not commit, and the undoing of the agent's commits."""
        result, names = Committed(), []
        dirty = {name.rstrip("/") for name in git.dirty_paths(self._root) or ()}
        for file in Account(session).touched():
            name = os.path.relpath(file.path, self._root)
            if name not in dirty:
                if self._is_elsewhere(file):
                    result.skipped.append((name, "it is in another repository"))
            elif why := self._objection(name, file):
                result.skipped.append((name, why))
            else:
                names.append(name)
        if not names:
            return result
        try:
            result.commit, result.refusal = self._commit_only(session, names, message)
        except git.GitError as error:
            result.refusal = error.problem
        with session:
            session.record("commit", passed=not result.refusal, output=result.refusal[-800:])
        snapshots.take(session, "")  # a hook may have reformatted the work
        return result

    def _is_elsewhere(self, file: FileChange) -> bool:
        is_changed = file.is_in_a_checkout and not file.before.same_as(file.after)
        return is_changed and checkout_of(os.path.dirname(file.path)) != self._root

    def _objection(self, name: str, file: FileChange) -> str:
        if name in self._dirty_before:
            return "it had uncommitted changes before the run"
        if file.after.unkept:
            return f"it is {file.after.unkept}"
        return "" if self._is_alone or is_all_its_own(file) else "someone else has changed it too"

    def _commit_only(self, session: Session, names: Sequence[str], message: str) -> tuple[str, str]:
        """The commit, or the refusal. What others have staged stays staged."""
        root = self._root
        for mark, operation in _UNDER_WAY.items():
            if os.path.exists(f"{own_git_dir(root)}/{mark}"):
                return "", f"A {operation} is in progress. Finish it or abort it."
        staging = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git.git_bytes(root, *staging, given=_joined(names))
        staged = git.git_fields(root, "diff", "--cached", "--name-only", "--no-renames", "-z")
        if not (names := sorted(set(names).intersection(staged))):
            return "", ""
        # Not `--literal-pathspecs`, which the hooks would inherit.
        pathspecs = _joined([f":(literal){name}" for name in names])
        with tempfile.NamedTemporaryFile() as listing, tempfile.NamedTemporaryFile() as text:
            listing.write(pathspecs)
            text.write(redact(message.replace("\0", "")).encode(errors="replace"))
            listing.flush()
            text.flush()
            only = (f"--pathspec-from-file={listing.name}", "--pathspec-file-nul")
            outcome = run_limited(
                confined_line(session, shlex.join(self._command(text.name, only)), root),
                root,
                HOOK_SECONDS,
            )
            # After a refusal this unstages them; after a hook's own `git add`, it catches up.
            git.ask_git(root, "reset", "--quiet", *only)
        if outcome.passed:
            return git.head(root), ""
        return "", f"`git commit` {outcome.describe(_REFUSAL_CHARACTERS)}"

    def _command(self, message_file: str, only: Sequence[str]) -> list[str]:
        """Signing could ask for a passphrase, with nobody there to give it."""
        has_name = git.ask_git(self._root, "var", "GIT_COMMITTER_IDENT")
        options = ("--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--allow-empty-message")
        identity = () if has_name else _STAND_IN
        return ["git", *identity, "commit", *options, f"--file={message_file}", "--only", *only]


def _joined(names: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)
