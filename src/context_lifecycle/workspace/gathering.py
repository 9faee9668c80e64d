"""Finding an agent's work wherever Git's commands have put it, and bringing it to the branch."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from context_lifecycle.io.files import read_bytes
from context_lifecycle.text import one_line
from context_lifecycle.workspace.furnishing import delete
from context_lifecycle.workspace.repository import SAVED, Repo

_STALE = ("*.lock", "refs/**/*.lock", "draft-*")
# The file that shows that an operation has stopped, and the command that began it.
_OPERATIONS = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_START": "bisect",
}


def clear_locks(repo: Repo) -> None:
    """Removes what a killed Git leaves. No program may be at work in the copy."""
    for _, one in repo.nested():
        for pattern in _STALE:
            for path in glob.glob(f"{glob.escape(one.git_dir)}/{pattern}", recursive=True):
                delete(path)


@dataclass
class Gatherer:
    repo: Repo
    branch: str
    tip: str  # the commit that `cl` last gave the branch
    copied: Mapping[str, str]  # the person's branches, as they were copied
    borrowed: set[str]  # untracked files that are not work

    @property
    def _ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def known(self) -> list[str]:
        """The commits that are the person's, or that `cl` has already kept."""
        remote = self.repo.refs("refs/remotes").values()
        return [self.tip, *self.copied.values(), *remote]

    def gather(self) -> str:
        """Leaves HEAD on the branch, at the tip or after it, with no operation under way.

        If the agent has rewritten kept commits, it returns the last that it left alone.
        """
        repo = self.repo
        self._end_operation()
        if not repo.id_of("HEAD"):  # a branch with no commit yet
            repo.git("update-ref", "HEAD", self.tip)
        if repo.ask("symbolic-ref", "--quiet", "HEAD") != self._ref:
            self._return_to_branch()
        if repo.is_ancestor(self.tip, "HEAD"):
            return ""
        fork = repo.ask("merge-base", self.tip, repo.save(repo.id_of("HEAD")))
        repo.git("reset", "--soft", self.tip)  # the files count, whatever the history says
        return fork or ""

    def _end_operation(self) -> None:
        """Puts what a stopped rebase or merge has made so far on a branch of its own."""
        repo = self.repo
        stopped = (o for mark, o in _OPERATIONS.items() if os.path.exists(f"{repo.git_dir}/{mark}"))
        operation = next(stopped, "")
        if operation == "bisect":
            repo.ask("bisect", "reset")
        elif operation or self._has_conflicts():
            files = repo.files_tree(self.borrowed)
            self._keep_as_branch(f"stopped-{operation or 'merge'}", files, repo.id_of("HEAD"))
            ending = (operation, "--abort") if operation else ("reset", "--merge")
            if repo.ask(*repo.identity, *ending) is None:
                repo.git("reset", "--quiet", "--hard")
                repo.ask(operation or "merge", "--quit")

    def _has_conflicts(self) -> bool:
        """Finds those that no operation owns, as after `git stash pop`."""
        entries = self.repo.fields("ls-files", "-z", "--unmerged")
        paths = {f"{self.repo.folder}/{entry.split(maxsplit=3)[3]}" for entry in entries}
        return any(b"\n=======" in (read_bytes(p) or b"") for p in filter(os.path.isfile, paths))

    def _keep_as_branch(self, name: str, files: str, parent: str) -> None:
        commit = self.repo.commit_of(files, parent, f"Work that was left as {name}")
        self.repo.git("update-ref", f"refs/heads/{name}-{commit[:7]}", commit)

    def _return_to_branch(self) -> None:
        """Takes along what the agent has done since it left."""
        repo, head = self.repo, self.repo.id_of("HEAD")
        on_branch = repo.id_of(self._ref) or self.tip
        if repo.is_ancestor(on_branch, head):
            repo.git("update-ref", self._ref, repo.save(head))
            repo.git("symbolic-ref", "HEAD", self._ref)
            return
        own = repo.commits(head, [on_branch, *self.known])
        fork = (repo.id_of(f"{own[-1]}^") if own else head) or self.tip
        files = repo.files_tree(self.borrowed)
        work = repo.save(repo.commit_of(files, fork, "Work that was done off the branch"))
        repo.git("update-ref", self._ref, on_branch)
        repo.git("symbolic-ref", "HEAD", self._ref)
        repo.reset(files, on_branch)
        self.apply(work)
        repo.save(head)

    def apply(self, work: str) -> None:
        """Makes that commit's changes in the files or, if they conflict, on a side branch."""
        repo = self.repo
        if repo.ask(*repo.identity, "cherry-pick", "--no-commit", work) is None:
            repo.git("reset", "--quiet", "--hard")
            self._keep_as_branch("conflicting", f"{work}^{{tree}}", f"{work}^")

    def strays(self, files: str) -> Iterator[tuple[str, str]]:
        """Yields each stash and side branch whose changes `files` lacks, with a sentence."""
        repo = self.repo
        for line in repo.git("stash", "list", "--format=%H %gd %s").splitlines():
            commit, name, subject = line.split(" ", 2)
            new = repo.id_of(f"{commit}^3")
            differing = {one.name for one in repo.differences(new, files)} if new else set()
            untracked = repo.fields("ls-tree", "-r", "-z", "--name-only", new) if new else ()
            is_held = repo.holds_changes(files, f"{commit}^", commit)
            if not is_held or differing.difference(self.borrowed).intersection(untracked):
                fix = "`git stash pop` brings it back, and `git stash drop` gives it up"
                yield commit, f"Work is left in {name} ({one_line(subject, 80)}): {fix}."
        known = [repo.id_of("HEAD"), *self.known, *repo.refs(SAVED).values()]
        for ref, commit in repo.refs("refs/heads").items():
            own = [] if commit in known else repo.commits(commit, known)
            fork = own and (repo.id_of(f"{own[-1]}^") or self.tip)
            if fork and not repo.holds_changes(files, fork, commit):
                name = one_line(ref.removeprefix("refs/heads/"))
                fix = "merge it, or give it up with `git branch -D`"
                yield commit, f"Work is left on the side branch {name}: {fix}."
