"""The files of a working copy: which of them are work, and how a commit is checked alone."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field

from context_lifecycle.changes.writes import is_work
from context_lifecycle.io.compact_json import dumps
from context_lifecycle.io.files import list_names, read_state, read_text, write_atomic
from context_lifecycle.text import is_under
from context_lifecycle.workspace import furnishing, repointing
from context_lifecycle.workspace.furnishing import Furnisher, delete, holds_packages, is_incremental
from context_lifecycle.workspace.repointing import Relocation
from context_lifecycle.workspace.repository import ABSENT, SUBMODULE, Repo

_TICKED_BOX = re.compile(r"(?m)^(\s*(?:[-*+]|\d+[.)]) +)\[[xX]\]")


def unticked(text: str) -> str:
    return _TICKED_BOX.sub(r"\1[ ]", text)


def same_but_for_ticks(*paths: str) -> bool:
    """Ticking a plan's boxes is no change: a commit of the plan would stop the person's merge."""
    texts = (unticked(read_text(path)) for path in paths)
    return all(map(os.path.isfile, paths)) and len(set(texts)) == 1


@dataclass
class Notes:
    """What `cl` knows of a copy. A copy that has no notes is half made."""

    tip: str = ""
    is_new: bool = True  # its set-up has yet to succeed
    copied: dict[str, str] = field(default_factory=dict)  # the person's branches
    furnished: dict[str, int] = field(default_factory=dict)  # when; 0 for what is installed
    left_out: dict[str, str] = field(default_factory=dict)  # why
    lent: list[str] = field(default_factory=list)  # uncommitted files of the person's
    leftovers: dict[str, str] = field(default_factory=dict)  # what checks left, with its stamp
    before_check: dict[str, str] | None = None  # the work's stamps, while a check runs
    outputs: list[str] = field(default_factory=list)  # ignored names that a check made first
    gathered_at: int = 0  # when the agent's last turn was over
    aside: dict[str, bool] = field(default_factory=dict)  # what `only` moves, and if it exists
    rewound: list[str] = field(default_factory=list)  # where the agent reset to, and from
    kept_extras: list[str] = field(default_factory=list)  # `beyond`, after the last kept cycle


@dataclass
class WorkingFiles:
    """Tells a copy's work from what was furnished, lent or left by a check."""

    source: str  # the person's checkout
    folder: str
    branch: str  # in the person's repository
    not_sensitive: Sequence[str] = ()  # paths that are copied and committed, whatever they hold

    def __post_init__(self) -> None:
        self.repo = Repo(self.folder)
        self.home = os.path.dirname(self.folder)
        self._notes_file = f"{self.home}/.cl-copy.json"
        self._own = f"{self.folder}/.git/cl"
        self._thin = f"{self.home}/.python"
        self._own_branch = f"cl/{os.path.basename(self.home).removesuffix('.run')}"

    @property
    def notes(self) -> Notes:
        return Notes(**read_state(self._notes_file))

    @contextlib.contextmanager
    def noting(self) -> Iterator[Notes]:
        yield (notes := self.notes)
        write_atomic(self._notes_file, dumps(asdict(notes)))

    @property
    def tip(self) -> str:
        """The commit that `cl` last gave the branch."""
        return self.notes.tip

    @property
    def left_out(self) -> dict[str, str]:
        """The ignored files and folders that were not copied, each with the reason."""
        return self.notes.left_out

    def _furnisher(self) -> Furnisher:
        relocation = Relocation.of(self.source, self.folder)
        if origin := repointing.thin_origin(self._thin):
            relocation = relocation.adding(origin, self._thin)  # for a `.venv` that is a link
        return Furnisher(self.source, self.folder, relocation, self.not_sensitive)

    # Which files are the work.

    def tree(self) -> str:
        """Returns the id of the working files, less those that are lent or that a check left."""
        borrowed = self._borrowed()
        tree = self.repo.files_tree(borrowed)
        changes = self.repo.differences(self.tip, tree) if borrowed else ()
        return self.repo.reverted(tree, (one for one in changes if one.name in borrowed))

    def _borrowed(self) -> set[str]:
        """Names the files that are not work for as long as the agent leaves them as they are."""
        notes = self.notes
        left = {name for name, stamp in notes.leftovers.items() if self._stamp(name) == stamp}
        return left | {name for name in notes.lent if self._is_as_lent(name)}

    def _is_as_lent(self, name: str) -> bool:
        return same_but_for_ticks(f"{self.folder}/{name}", f"{self._own}/lent/{name}")

    def _stamp(self, name: str) -> str:
        with contextlib.suppress(OSError):
            found = os.lstat(f"{self.folder}/{name}")
            return f"{found.st_size}:{found.st_mtime_ns}"
        return ""

    def _stamps(self, work: Iterable[str]) -> dict[str, str]:
        return {name: self._stamp(name) for name in (*work, *self.notes.lent)}

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        """Runs around a check. What it writes is not work, unless it reformats the agent's."""
        work = {one.name for one in self.repo.differences(self.tip, self.tree())}
        extras = set(self._extras())
        with self.noting() as notes:
            notes.before_check = self._stamps(work)
        try:
            yield
        finally:
            self._note_leftovers()
            made = set(self._extras()) - extras
            with self.noting() as notes:
                notes.outputs = sorted(made.union(notes.outputs))

    def _note_leftovers(self, work: list[str] | None = None) -> None:
        """Notes what changed outside `work`, or else outside the work from before the check."""
        before = self.notes.before_check if work is None else self._stamps(work)
        if before is None:
            return
        changed, new = self.repo.fields("ls-files", "-z", "--modified"), set(self.repo.untracked())
        with self.noting() as notes:
            for name in filter(is_work, (*changed, *new)):
                stamp = self._stamp(name)
                is_output = name in notes.leftovers and name in new
                if name not in before or (is_output and before[name] != stamp):
                    notes.leftovers[name] = stamp
            notes.before_check = None

    # Checking a commit rather than the working files.

    def beyond(self, commit: str) -> list[str]:
        """Names what the files hold beyond the commit and what was furnished or installed.

        What the checks have just made for themselves, such as a coverage report, does not count.
        """
        notes = self.notes

        def is_fresh(path: str) -> bool:
            if os.path.islink(path) or not os.path.isdir(path):
                return os.lstat(path).st_ctime_ns > notes.gathered_at
            return is_incremental(path) or all(is_fresh(f"{path}/{n}") for n in list_names(path))

        changed = (prefix + name for prefix, *_, names in self._changes(commit) for name in names)
        outputs = set(notes.outputs)
        stale = (n for n in self._extras() if not (n in outputs and is_fresh(f"{self.folder}/{n}")))
        return furnishing.outermost([*changed, *stale])

    def _now(self) -> int:
        """Reads the disk's clock, which can lag behind the system's."""
        write_atomic(clock := f"{self._own}/clock", "", sync=False)
        return os.stat(clock).st_ctime_ns

    def _changes(self, commit: str) -> Iterator[tuple[str, Repo, str, dict[str, bool]]]:
        """Yields each repository's prefix, commit, and differing files with whether it has them."""
        lent = set(filter(self._is_as_lent, self.notes.lent))
        waiting = [("", self.repo, commit)]
        for prefix, repo, wanted in waiting:
            inner = repo.submodules(wanted)
            waiting += [(f"{prefix}{n}/", repo.inner(n), tip) for n, tip in inner.items()]
            names = {
                one.name: one.old_mode != ABSENT
                for one in repo.differences(wanted, repo.files_tree())
                if one.old_mode != SUBMODULE and not (one.old_mode == ABSENT and one.name in lent)
            }
            yield prefix, repo, wanted, names

    def _in_others(self) -> list[str]:
        """Names the uncommitted files of submodules, and new repositories."""
        changes = self._changes("HEAD") if self.repo.submodules("HEAD") else ()
        inner = [prefix + name for prefix, *_, names in changes if prefix for name in names]
        return inner + [name[:-1] for name in self.repo.untracked() if name.endswith("/")]

    def _extras(self) -> list[str]:
        """Names the ignored files and the repositories that the run has made or changed."""
        furnished = self.notes.furnished

        def extras(name: str, since: int | None) -> Iterator[str]:
            path, since = f"{self.folder}/{name}", furnished.get(name, since)
            is_installed = since == 0 or holds_packages(path) or furnishing.is_for_clients(name)
            if is_installed or not is_work(f"{name}/"):
                return
            if os.path.islink(path) or not os.path.isdir(path):
                yield from [name] * (os.lstat(path).st_ctime_ns > (since or 0))
                return
            inside = (e for child in list_names(path) for e in extras(f"{name}/{child}", since))
            if since or any(is_under(other, name) for other in furnished):
                yield from inside
            elif any(inside):
                yield name

        def furnished_at(name: str) -> int | None:
            while name and name not in furnished:
                name = os.path.dirname(name)
            return furnished.get(name)

        repositories = [name for name in self.repo.untracked() if name.endswith("/")]
        names = furnishing.outermost([*furnishing.ignored(self.repo), *repositories])
        return [extra for name in names for extra in extras(name, furnished_at(name))]

    @contextlib.contextmanager
    def only(self, commit: str) -> Iterator[None]:
        """Runs around a check of the commit, with all that is beyond it moved away."""
        changes, extras = list(self._changes(commit)), set(self._extras())
        changed = (prefix + name for prefix, *_, names in changes for name in names)
        names = furnishing.outermost([*changed, *extras])
        with self.noting() as notes:
            notes.aside = {name: os.path.lexists(f"{self.folder}/{name}") for name in names}
        try:
            self._move([name for name in names if name not in extras], f"{self._own}/aside")
            self._move_extras([name for name in names if name in extras], f"{self._own}/aside")
            for _, repo, wanted, differing in changes:
                repo.check_out(wanted, [name for name, is_in_it in differing.items() if is_in_it])
            yield
        finally:
            self._put_back()

    def _move(self, names: Iterable[str], target: str) -> None:
        for name in names:
            if os.path.lexists(path := f"{self.folder}/{name}"):
                os.makedirs(os.path.dirname(f"{target}/{name}"), exist_ok=True)
                os.rename(path, f"{target}/{name}")

    def _move_extras(self, names: list[str], target: str) -> None:
        """Moves them away. A furnished file that the run has changed is furnished again."""
        self._move(names, target)
        furnished, furnisher = self.notes.furnished, self._furnisher()
        for name in names:
            is_furnished = any(is_under(name, other) for other in furnished)
            if (
                is_furnished
                and name not in self.left_out
                and os.path.isfile(f"{self.source}/{name}")
            ):
                furnisher.add_file(name)

    def _put_back(self) -> None:
        """Ends `only`. It can be repeated after a kill at any point."""
        if not (notes := self.notes).aside:
            return
        for name, existed in notes.aside.items():
            path, saved = f"{self.folder}/{name}", f"{self._own}/aside/{name}"
            if os.path.lexists(saved) or not existed:
                delete(path)
            if os.path.lexists(saved):
                os.renames(saved, path)
                if name not in notes.leftovers:  # what the check has built from the commit is stale
                    os.utime(path, follow_symlinks=False)
        with self.noting() as notes:
            notes.aside = {}
