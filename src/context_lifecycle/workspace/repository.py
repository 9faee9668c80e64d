"""One Git repository, as `cl` works on it: with no hooks, no prompts and no time limit."""

from __future__ import annotations

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from context_lifecycle.changes.writes import is_work
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.git import GitError, git_bytes

ABSENT, LINK, SUBMODULE = "000000", "120000", "160000"  # Git's modes
SAVED = "refs/cl/saved"
STAND_IN = ("-c", "user.name=cl", "-c", "user.email=cl@localhost")
_BLOBS_AT_ONCE = 32
_QUIETLY = (
    *("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"),
    *("-c", "submodule.recurse=false", "-c", "lfs.skipDownloadErrors=true"),
)


class Difference(NamedTuple):
    """One path that differs between two trees."""

    name: str
    old_mode: str
    mode: str
    old_id: str
    id: str


@dataclass(frozen=True)
class Repo:
    folder: str
    index: str = ""  # an index file to use in place of its own

    def run(self, *args: str, given: bytes = b"") -> bytes:
        env = {"GIT_INDEX_FILE": self.index} if self.index else None
        return git_bytes(self.folder, *_QUIETLY, *args, given=given, env=env, timeout=None)

    def git(self, *args: str, given: str = "") -> str:
        return os.fsdecode(self.run(*args, given=os.fsencode(given))).removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """Returns None where Git says no."""
        try:
            return self.git(*args)
        except GitError:
            return None

    def fields(self, *args: str) -> list[str]:
        """Returns the output of a command that was given `-z`."""
        return os.fsdecode(self.run(*args)).split("\0")[:-1]

    @cached_property
    def git_dir(self) -> str:
        return self.git("rev-parse", "--absolute-git-dir")

    def id_of(self, revision: str) -> str:
        return self.ask("rev-parse", "--quiet", "--verify", revision) or ""

    def refs(self, *patterns: str) -> dict[str, str]:
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return dict(line.split(" ") for line in lines.split("\n") if line)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", older, newer) is not None

    def commits(self, tip: str, known: Iterable[str]) -> list[str]:
        """Lists the commits that lead to `tip` and to none of `known`, the newest first."""
        given = "".join(f"^{commit}\n" for commit in known if commit)
        return self.git("rev-list", "--topo-order", tip, "--stdin", given=given).split()

    def differences(self, old: str, new: str) -> list[Difference]:
        options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
        fields = self.fields("diff-tree", *options, old, new)
        pairs = zip(fields[::2], fields[1::2], strict=True)
        return [Difference(name, *line[1:].split()[:4]) for line, name in pairs]

    def holds_changes(self, tree: str, old: str, new: str) -> bool:
        """Tells whether every path that changed from `old` to `new` is the same in `tree`."""
        differing = {one.name for one in self.differences(new, tree)}
        return differing.isdisjoint(one.name for one in self.differences(old, new))

    def blobs(self, ids: list[str]) -> Iterator[str]:
        """Yields the contents in order. Only a few are in memory at a time."""
        for start in range(0, len(ids), _BLOBS_AT_ONCE):
            given = "".join(f"{blob}\n" for blob in ids[start : start + _BLOBS_AT_ONCE]).encode()
            answer = io.BytesIO(self.run("cat-file", "--batch=%(objectsize)", given=given))
            while size := answer.readline():
                yield os.fsdecode(answer.read(int(size) + 1)[:-1])

    def message(self, commit: str) -> str:
        return self.git("cat-file", "commit", commit).partition("\n\n")[2]

    def untracked(self, *options: str) -> list[str]:
        return self.fields("ls-files", "-z", "--others", "--exclude-standard", *options)

    def submodules(self, tree: str) -> dict[str, str]:
        """Maps the path of each submodule that is checked out to its commit in `tree`."""
        entries = (line.split("\t", 1) for line in self.fields("ls-tree", "-r", "-d", "-z", tree))
        return {
            name: entry.split()[2]
            for entry, name in entries
            if entry.startswith(SUBMODULE) and is_checkout(f"{self.folder}/{name}")
        }

    def inner(self, name: str) -> Repo:
        return Repo(f"{self.folder}/{name}")

    def nested(self, prefix: str = "") -> Iterator[tuple[str, Repo]]:
        """Yields itself and its submodules at any depth, each after the prefix of its paths."""
        yield prefix, self
        for name in self.submodules("HEAD") if self.id_of("HEAD") else ():
            yield from self.inner(name).nested(f"{prefix}{name}/")

    @contextlib.contextmanager
    def drafting(self) -> Iterator[Repo]:
        """Gives the same repository with a throwaway copy of its index."""
        with tempfile.TemporaryDirectory(dir=self.git_dir, prefix="draft-") as folder:
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(f"{self.git_dir}/index", folder)
            yield replace(self, index=f"{folder}/index")

    def files_tree(self, without: Iterable[str] = ()) -> str:
        """Stores the working files as a tree, less the untracked ones that `without` names."""
        with self.drafting() as draft:
            draft._distrust_flags()
            skipped = set(without)
            new = [n for n in draft.untracked() if is_work(n) and n[-1] != "/" and n not in skipped]
            changed = dict.fromkeys(draft.fields("ls-files", "-z", "--modified"))
            gone = [name for name in changed if self._is_gone(name)]
            draft._update_index(gone, "--force-remove")
            draft._update_index([*changed.keys() - gone, *new], "--add", "--replace")
            return draft.git("write-tree")

    def _is_gone(self, name: str) -> bool:
        """Tells whether a tracked file is deleted, is now a folder, or lies behind a link."""
        path = f"{self.folder}/{name}"
        parent = os.path.dirname(path)
        is_folder = os.path.isdir(path) and not os.path.islink(path) and not is_checkout(path)
        return is_folder or not os.path.lexists(path) or os.path.realpath(parent) != parent

    def _distrust_flags(self) -> None:
        """Drops the marks that hide an edit from Git. Those of a sparse checkout stay."""
        is_sparse = self.ask("config", "--bool", "core.sparseCheckout") == "true"
        marked = [entry[2:] for entry in self.fields("ls-files", "-z", "-v") if entry[0] in "hsS"]
        names = [n for n in marked if not is_sparse or os.path.lexists(f"{self.folder}/{n}")]
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            self._update_index(names, flag)

    def _update_index(self, names: list[str], *options: str) -> None:
        if names:
            self.git("update-index", *options, "-z", "--stdin", given="\0".join([*names, ""]))

    def reverted(self, tree: str, differences: Iterable[Difference]) -> str:
        """Returns the tree with those paths as they were before."""
        if not (entries := "".join(f"{d.old_mode} {d.old_id}\t{d.name}\0" for d in differences)):
            return tree
        with self.drafting() as draft:
            draft.stage(tree)
            draft.git("update-index", "-z", "--index-info", given=entries)
            return draft.git("write-tree")

    def stage(self, tree: str) -> None:
        """Makes the index hold the tree, and leaves the files alone."""
        self.git("reset", "--quiet", tree, "--", ":/")

    def check_out(self, tree: str, names: list[str]) -> None:
        """Writes those files as the tree has them, and leaves the index alone."""
        with self.drafting() as draft:
            draft.git("read-tree", tree)
            draft.git("checkout-index", "--force", "-z", "--stdin", given="\0".join([*names, ""]))

    @property
    def identity(self) -> tuple[str, ...]:
        """The options that name a committer, where Git knows nobody."""
        return () if self.ask("var", "GIT_COMMITTER_IDENT") else STAND_IN

    def commit_of(self, tree: str, parent: str, message: str) -> str:
        options = ("--no-gpg-sign", "-p", parent)
        return self.git(*self.identity, "commit-tree", *options, tree, given=message)

    def save(self, commit: str) -> str:
        """Keeps a commit that no branch holds."""
        self.git("update-ref", f"{SAVED}/{commit}", commit)
        return commit

    def reset(self, files: str, commit: str) -> None:
        """Moves HEAD and the files to the commit. `files` is their tree, so that new ones go."""
        self.stage(files)
        self.git("reset", "--quiet", "--hard", commit)


def is_checkout(path: str) -> bool:
    return os.path.isabs(path) and checkout_of(path) == path and not os.path.islink(path)
