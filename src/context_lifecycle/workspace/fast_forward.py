"""Moves the person's branch to a commit, and keeps their uncommitted and ignored files."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import PurePosixPath

from context_lifecycle.errors import Refused
from context_lifecycle.io import git
from context_lifecycle.io.files import read_state, remove, write_state
from context_lifecycle.text import listed
from context_lifecycle.workspace.repository import ABSENT, SUBMODULE, Repo

# While one of these is in Git's folder, another Git command has yet to finish.
_UNFINISHED = (
    *("index.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"),
    *("rebase-merge", "rebase-apply", "BISECT_START"),
)


class PersonsCheckout:
    """A checkout as it was first seen. `note` is a file that exists while its files are moving."""

    def __init__(self, folder: str, note: str) -> None:
        self.repo, self._note = Repo(folder), note
        self.branch, self.head = self._position()

    def _position(self) -> tuple[str, str]:
        return self.repo.git("branch", "--show-current"), self.repo.git("rev-parse", "HEAD")

    def require_room_for(self, commit: str) -> None:
        """Refuses if the move would overwrite anything that Git could not give back."""
        for path in (f"{self.repo.git_dir}/{name}" for name in _UNFINISHED):
            if os.path.exists(path):
                raise Refused(f"A Git command has not finished: {path} exists.", "end it first.")
        if self._position() != (self.branch, self.head):
            raise Refused("Your branch moved meanwhile. Nothing was changed.", "run this again.")
        if names := sorted(set(self._in_the_way(commit))):
            raise Refused(
                f"The work would overwrite your uncommitted or ignored {listed(names)}. "
                "Nothing was changed.",
                "commit, stash or move them, and run this again.",
            )

    def _in_the_way(self, commit: str) -> Iterator[str]:
        changes, root = self.repo.differences(self.head, commit), self.repo.folder
        tracked = {one.name for one in changes if one.old_mode != ABSENT}
        files = {one.name for one in changes if one.old_mode not in (ABSENT, SUBMODULE)}
        yield from files.intersection(git.dirty_paths(root) or ())
        for name in (one.name for one in changes if one.old_mode == ABSENT):
            for place in map(str, (name, *PurePosixPath(name).parents)):
                path = f"{root}/{place}"
                if os.path.isdir(path) and not os.path.islink(path):
                    inside = ("ls-files", "-z", "--others", "--", f":(literal){name}")
                    yield from self.repo.fields(*inside) if place == name else ()
                elif os.path.lexists(path) and place not in tracked:
                    yield place

    def fast_forward(self, commit: str) -> None:
        self.require_room_for(commit)
        write_state(self._note, {"folder": self.repo.folder, "from": self.head, "to": commit})
        options = ("--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash")
        try:
            # The person's hooks run, as after any merge.
            git.git_bytes(self.repo.folder, "merge", *options, commit, timeout=None)
        except git.GitError:
            self.take_back_unfinished(was_killed=False)
            raise
        remove(self._note)

    def take_back_unfinished(self, *, was_killed: bool = True) -> None:
        """Puts back the files of a move that a kill or a full disk cut short."""
        if not (move := read_state(self._note)):
            return
        repo = Repo(move["folder"])
        if repo.id_of("HEAD") == move["from"]:
            locked = ("index", "HEAD", "ORIG_HEAD", repo.ask("symbolic-ref", "HEAD") or "HEAD")
            for name in locked if was_killed else ():
                path = repo.git("rev-parse", "--git-path", f"{name}.lock")
                remove(os.path.join(repo.folder, path))
            _put_back(repo, move["from"], move["to"])
        remove(self._note)


def _put_back(repo: Repo, old: str, new: str) -> None:
    """Restores each file that is missing, empty or as `new` has it. Any other is the person's."""
    with repo.drafting() as draft:
        draft.git("read-tree", "--reset", new)
        draft.ask("update-index", "-q", "--refresh")
        differing = set(draft.fields("diff-files", "-z", "--name-only"))
    moved = []
    for one in repo.differences(old, new):
        path = f"{repo.folder}/{one.name}"
        is_blank = not os.path.lexists(path) or not os.lstat(path).st_size
        if is_blank or not (one.mode == ABSENT or one.name in differing):
            moved.append(one)
            with contextlib.suppress(OSError):
                os.unlink(path)
    entries = "".join(f"{one.old_mode} {one.old_id}\t{one.name}\0" for one in moved)
    repo.git("update-index", "-z", "--index-info", given=entries)
    names = "".join(f"{one.name}\0" for one in moved if one.old_mode != ABSENT)
    repo.git("checkout-index", "--force", "--index", "-z", "--stdin", given=names)
