"""A run's working copy: a private clone of the person's checkout, furnished and repointed.

Each copy has a parent folder of its own. That holds the clone, links to the checkout's neighbours,
a thin Python environment if one is needed, and the file in which `cl` keeps its notes.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from context_lifecycle.changes.writes import is_work
from context_lifecycle.config.anchor import former_paths
from context_lifecycle.config.paths import UserPaths, is_safe_id, new_id
from context_lifecycle.errors import Refused
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import SOURCE_FILE, checkout_of, main_checkout, source_of
from context_lifecycle.io.files import list_names, write_atomic
from context_lifecycle.text import is_under, listed, one_line
from context_lifecycle.workspace import cloning, furnishing, repointing
from context_lifecycle.workspace.commits import (
    Committed,
    Inspector,
    RunGit,
    commit_message,
    commit_with_hooks,
)
from context_lifecycle.workspace.files import WorkingFiles, same_but_for_ticks
from context_lifecycle.workspace.furnishing import delete, holds_tools, is_incremental
from context_lifecycle.workspace.gathering import Gatherer, clear_locks
from context_lifecycle.workspace.repointing import Relocation
from context_lifecycle.workspace.repository import Repo, is_checkout

_COMING = -1
_PYTHON_FILES = ("*pyproject.toml", "*setup.py", "*setup.cfg", "*requirements*.txt", "*Pipfile")


class WorkingCopy(WorkingFiles):
    """Is built from `source`, `folder` and `branch`, so a run's record is enough to find it."""

    @property
    def is_made(self) -> bool:
        return bool(self.notes.tip) and is_checkout(self.folder)

    @property
    def is_new(self) -> bool:
        return self.notes.is_new

    def mark_set_up(self) -> None:
        """Counts what `worktree_setup` has made as installed."""
        made = self._extras()
        with self.noting() as notes:
            if notes.is_new:
                notes.furnished |= dict.fromkeys(made, 0)
            notes.is_new = False

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables for a command in the copy. `cl` itself must not run with them."""
        cargo = f"{self.home}/.cargo-target"
        return repointing.environment(env, self.source, self.folder, self._thin, cargo)

    # What happens to a cycle's work.

    def _gatherer(self, tip: str) -> Gatherer:
        return Gatherer(self.repo, self._own_branch, tip, self.notes.copied, self._borrowed())

    def gather(self, tip: str) -> list[str]:
        """Puts the work on the copy's branch, after an agent or a kill.

        Returns a sentence for each piece of work that is somewhere else.
        """
        if not self.is_made:
            raise Refused(f"{self.folder} has lost its `.git`.", "resume the run to repair it.")
        clear_locks(self.repo)
        self._put_back()
        self._note_leftovers()
        with self.noting() as notes:
            notes.tip, notes.gathered_at = tip, self._now()
        gatherer = self._gatherer(tip)
        if fork := gatherer.gather():
            with self.noting() as notes:
                notes.rewound = [fork, tip]
        files = self.tree()
        return [*(sentence for _, sentence in gatherer.strays(files)), *self._dropped(files)]

    def _dropped(self, files: str) -> list[str]:
        """Says which kept changes went when the agent moved the branch back, as by `git reset`."""
        if not (rewound := self.notes.rewound):
            return []
        fork, kept = rewound
        changed = {one.name for one in self.repo.differences(fork, files)}
        names = [one.name for one in self.repo.differences(fork, kept) if one.name not in changed]
        lost = f"Earlier cycles' changes to {listed(names)} were reset away. {kept[:10]} has them."
        return [lost] if names else []

    def stray_commits(self) -> list[str]:
        """Lists the stashes and side branches that hold work."""
        return [commit for commit, _ in self._gatherer(self.tip).strays(self.tree())]

    def commit(self, message: str, *, since: str, run: RunGit) -> Committed:
        """Commits the work with the project's hooks. The person's branch stays where it is."""
        repo, result = self.repo, Committed()
        inspector = Inspector(repo, self.source, self.not_sensitive)

        def fit_tree() -> str:
            tree, result.left_out = inspector.fit(since, self.tree())
            return tree

        def offending() -> list[str]:
            own, borrowed = repo.commits("HEAD", self._gatherer(since).known), self._borrowed()
            return own if any(inspector.offends(commit, borrowed) for commit in own) else []

        if own := offending():
            subjects = (one_line(repo.message(commit).partition("\n")[0]) for commit in own[::-1])
            message += "\n\nIt replaces these commits:\n" + "".join(f"- {s}\n" for s in subjects)
            repo.save(own[0])
            repo.git("reset", "--soft", since)
        before = repo.id_of("HEAD")
        given, result.refusal = commit_with_hooks(repo, message, fit_tree, run)
        if repo.id_of("HEAD") != before:
            # A hook that passes may have reformatted the work, added to it, or left a log.
            work = [one.name for one in repo.differences(since, given)]
            self._note_leftovers([*work, *dict(result.left_out)])
            tree = fit_tree()
            is_reformatted = tree not in (given, repo.id_of("HEAD^{tree}"))
            if is_reformatted or inspector.offends("HEAD", self._borrowed()):
                said = commit_message(repo.message("HEAD"))
                repo.git("reset", "--quiet", repo.commit_of(tree, before, said))
        if not result.refusal and (head := repo.id_of("HEAD")) != since:
            result.commit = head
        elsewhere = dict.fromkeys(self._in_others(), "it is in another repository")
        result.left_out = list((elsewhere | dict(result.left_out)).items())
        self._note_kept()
        return result

    def _note_kept(self) -> None:
        """Notes what an undo of a later cycle has to leave in place."""
        extras, borrowed = self._extras(), self._borrowed()
        with self.noting() as notes:
            notes.lent = [name for name in notes.lent if name in borrowed]
            notes.leftovers = {n: stamp for n, stamp in notes.leftovers.items() if n in borrowed}
            notes.kept_extras = extras
        for name in notes.lent:
            _copy_file(f"{self.folder}/{name}", f"{self._own}/lent/{name}")

    def set_aside(self, label: str, tip: str) -> str:
        """Saves the work as a commit, which it returns, and puts the files back to `tip`."""
        repo, files = self.repo, self.repo.files_tree(self._borrowed())
        saved = repo.save(repo.commit_of(self.tree(), "HEAD", commit_message(label)))
        repo.reset(files, tip)
        _reset_submodules(repo, tip, label)
        notes = self.notes
        made = [name for name in self._extras() if name not in notes.kept_extras]
        self._move_extras(made, f"{self._own}/undone/{saved}")
        for name in notes.lent:
            _copy_file(f"{self._own}/lent/{name}", f"{self.folder}/{name}")
        return saved

    def publish(self, commit: str, tip: str) -> str:
        """Moves the person's branch from `tip` to the commit, and returns the branch's name."""
        source = Repo(self.source)
        cloning.send_objects(self.repo, source, commit, tip, self.branch)
        self.branch = cloning.move_branch(source, self.branch, commit, tip)
        with self.noting() as notes:
            notes.tip = commit
        return self.branch

    def move_to(self, tip: str) -> None:
        """Follows a tip that was set elsewhere, as by `cl undo`. Unsaved work comes along."""
        repo, old = self.repo, self.tip
        if not repo.is_ancestor(tip, "HEAD"):
            self.gather(old)
            cloning.send_objects(Repo(self.source), repo, tip, old, self._own_branch)
            work = repo.commit_of(self.tree(), old, "Work that was cut off")
            self.set_aside("Work that was cut off", tip)
            self._gatherer(tip).apply(work)
        with self.noting() as notes:
            notes.tip = tip

    # The end of a copy.

    def outside_git(self) -> list[str]:
        """Names the run's files that no commit of the copy can hold. Builds are not among them."""
        tops = {name: f"{self.folder}/{name.partition('/')[0]}" for name in self._extras()}
        builds = {
            n for n, top in tops.items() if any(map(holds_tools, (top, f"{self.folder}/{n}")))
        }
        made = tops.keys() - builds - set(self.notes.outputs)
        return furnishing.outermost([*self._in_others(), *made])

    def unsaved(self) -> list[str]:
        """Names the work that only this copy holds."""
        if os.path.isfile(f"{self.folder}/.git"):  # a linked worktree, from version 1.0
            return list(filter(is_work, git.dirty_paths(self.folder) or ()))
        if not self.is_made:
            return list_names(self.folder) if self.tip else []
        files = self.tree()
        names = [one.name for one in self.repo.differences(self.tip, files)]
        strays = [sentence for _, sentence in self._gatherer(self.tip).strays(files)]
        return [*names, *self.outside_git(), *strays]

    def remove(self) -> None:
        """Deletes the copy, and leaves the person's branch."""
        if os.path.isfile(f"{self.folder}/.git"):  # a linked worktree, from version 1.0
            Repo(self.source).git("worktree", "remove", "--force", self.folder)
        elif self.home.endswith(".run"):
            delete(self._notes_file)
            delete(self.home)

    # Making it.

    def make(self, tip: str, files_from: str = "") -> None:
        """Makes the clone afresh. `files_from` is a folder whose files it takes over."""
        self.remove()
        os.makedirs(UserPaths(os.environ).data, 0o700, exist_ok=True)
        os.makedirs(self.home, 0o700)
        source, relocation = Repo(self.source), Relocation.of(self.source, self.folder)
        was = Repo(files_from).id_of("HEAD") if is_checkout(files_from) else ""
        cloning.clone(source, self.folder, was or tip, self._own_branch, relocation)
        write_atomic(f"{self.folder}/.git/{SOURCE_FILE}", self.source)
        cloning.check_out(source, self.repo, relocation)
        if files_from:
            furnishing.take_over(files_from, self.repo)
        with self.noting() as notes:
            notes.copied = source.refs("refs/heads")
            notes.copied.pop(f"refs/heads/{self.branch}", None)
            notes.furnished = dict.fromkeys(furnishing.ignored(self.repo), 0)
            notes.tip, notes.is_new = tip, not files_from

    def furnish(self, task: str) -> None:
        """Adds what the copy still lacks."""
        clear_locks(self.repo)
        self._put_back()
        furnishing.link_neighbours(self.source, self.folder)
        os.makedirs(f"{self.home}/.cargo-target", exist_ok=True)
        if self.repo.git("ls-files", "--", *_PYTHON_FILES):
            relocation = Relocation.of(self.source, self.folder)
            repointing.make_thin_environment(self.source, self._thin, relocation)
        furnisher = self._furnisher()
        furnisher.furnish(self._note_coming)
        coming = [name for name, since in self.notes.furnished.items() if since == _COMING]
        furnishing.exclude(Repo(self.source), self.repo, coming)
        now = self._now()
        with self.noting() as notes:
            notes.left_out = furnisher.left_out
            notes.furnished |= {
                n: 0 if is_incremental(f"{self.folder}/{n}") else now for n in coming
            }
        self._lend(task)

    def _note_coming(self, names: list[str]) -> None:
        """Notes them first, so that no kill can make a furnished file look like work."""
        with self.noting() as notes:
            notes.furnished |= dict.fromkeys(names, _COMING)

    def _lend(self, task: str) -> None:
        """Copies the uncommitted files that the task names or that a client reads."""
        dirty = [*self.lacking_changes(), *self.notes.lent]
        wanted = {*furnishing.named_by(task, dirty), *filter(furnishing.is_for_clients, dirty)}
        work = {one.name for one in self.repo.differences(self.tip, self.tree())}
        work |= {one.name for one in Repo(self.source).differences("HEAD", self.tip)}
        for name in sorted(wanted - work):
            theirs, ours = f"{self.source}/{name}", f"{self.folder}/{name}"
            is_secret = furnishing.is_secret(self.source, name, self.not_sensitive)
            is_direct = os.path.realpath(os.path.dirname(ours)) == os.path.dirname(ours)
            is_current = name in self.notes.lent and same_but_for_ticks(theirs, ours)
            is_file = os.path.isfile(theirs) and is_direct and not os.path.isdir(ours)
            if is_file and not (is_secret or is_current):
                _copy_file(theirs, f"{self._own}/lent/{name}")
                with self.noting() as notes:
                    notes.lent = sorted({*notes.lent, name})
                _copy_file(theirs, ours)

    def lacking_changes(self) -> list[str]:
        """Names the person's uncommitted files that the copy did not get."""
        notes = self.notes
        given = {*notes.furnished, *notes.lent}
        dirty = filter(is_work, git.dirty_paths(self.source) or ())
        return [n for n in dirty if not any(is_under(n, one) for one in (".context", *given))]


def copy_folder(source: str, name: str) -> str:
    """Returns the copy's place. Docker Compose names volumes after it, so it has the run's name."""
    paths = (source, *former_paths(source))  # a copy stays in place when its source is moved
    places = [f"{_old_worktree(p, name)}.run/{os.path.basename(p)[:40]}-{name}" for p in paths]
    if made := next((place for place in places if source_of(place) == source), None):
        return made
    return copy_folder(source, f"{name}_") if source_of(places[0]) else places[0]


def _old_worktree(source: str, name: str) -> str:
    """Returns where version 1.0 made a linked worktree of that name."""
    main = main_checkout(source)
    repository = f"{os.path.basename(main)}-{hashlib.sha256(os.fsencode(main)).hexdigest()[:8]}"
    return os.path.realpath(f"{UserPaths(os.environ).worktrees}/{repository}/{name}")


def check_name(source: str, name: str) -> None:
    """Raises Refused unless a copy of that name can be made from `source`."""
    if not checkout_of(source):
        problem = f"--worktree needs a Git repository, and {source} is in none."
        raise Refused(problem, "run `git init` and commit, or drop --worktree.")
    git.git_bytes(source, "rev-parse", "--git-dir")  # for its reason, if Git will not work here
    if not is_safe_id(name) or git.ask_git(source, "check-ref-format", f"cl/{name}") is None:
        problem = f"{name!r} cannot name a working copy and its branch."
        raise Refused(problem, "use letters, digits, `-` and `_`, and begin with a letter.")
    if not git.head(source):
        raise Refused(f"{source} has no commit to make a working copy from.", "commit once first.")
    if Repo(source).id_of("refs/heads/cl"):
        problem = f"Git cannot make the branch cl/{name} while there is one named `cl`."
        raise Refused(problem, "rename that, as in `git branch -m cl cl-work`.")


def open_copy(
    source: str,
    name: str,
    *,
    base: str,
    tip: str,
    task: str,
    tell: Callable[[str], None],
    branch: str = "",
    folder: str = "",
    not_sensitive: Sequence[str] = (),
) -> WorkingCopy:
    """Makes, finishes or converts the run's copy, and its branch. A new run has no `tip`.

    `branch` and `folder` are those of the run's record, which outlast a rename of the checkout.
    """
    check_name(source, name)
    copy = WorkingCopy(source, folder, branch or f"cl/{name}", not_sensitive)
    if not (folder and copy.is_made):
        copy = replace(copy, folder=copy_folder(source, name))
    person, old = Repo(source), _old_worktree(source, name)
    found = person.id_of(f"refs/heads/{copy.branch}")
    start = tip or _start_of_new_run(copy, old, found, base, tell)
    try:
        _make_or_repair(copy, start, old)
        if copy.tip != start:
            copy.move_to(start)
        if os.path.isfile(f"{old}/.git"):
            delete(old)
            tell("The worktree of an earlier version is now a private copy, with all its files.")
        copy.furnish(task)
    except OSError as error:
        problem = f"The working copy could not be made in {copy.home}. {error}"
        raise Refused(
            problem, "make room there or set XDG_DATA_HOME, and run this again."
        ) from None
    if not os.path.exists(old):
        person.ask("worktree", "remove", old)  # Git lists it until it is told
    if not (tip and found):
        copy.branch = cloning.move_branch(person, copy.branch, start, found)
    if copy.is_new and (lacking := copy.lacking_changes()):
        tell(f"It starts from your last commit, without your changes to {listed(lacking)}.")
    if copy.is_new and copy.left_out:
        reasons = listed([f"{name} ({why})" for name, why in copy.left_out.items()])
        tell(f"Not copied: {reasons}. `{furnishing.INCLUDE_FILE}` can list what the work needs.")
    return copy


def _start_of_new_run(
    copy: WorkingCopy, old: str, found: str, base: str, tell: Callable[[str], None]
) -> str:
    """Takes up a branch that is left from earlier, unless it was merged."""
    person, start = Repo(copy.source), base

    def is_merged(into: str) -> bool:
        fork = person.ask("merge-base", found, into)
        return bool(fork and person.holds_changes(into, fork, found))

    has_old_work = os.path.isfile(f"{old}/.git") and any(map(is_work, git.dirty_paths(old) or ()))
    if found and (has_old_work or not (is_merged(base) or is_merged("HEAD"))):
        start = found
        tell(f"The branch {copy.branch} is left from earlier, and the run goes on from there.")
    elif os.path.isfile(f"{old}/.git"):
        delete(old)
    if copy.is_made and copy.tip != start:
        if copy.unsaved():
            os.rename(copy.home, earlier := f"{copy.home}-{new_id('earlier', time.time())}")
            tell(f"An earlier copy of this name held unsaved work, and is now in {earlier}.")
        copy.remove()
    return start


def _make_or_repair(copy: WorkingCopy, tip: str, old: str) -> None:
    """Keeps the files of an old worktree, and those of a copy whose `.git` was deleted."""
    rescued = f"{copy.home}-files"
    if not copy.is_made:
        if copy.tip and os.path.isdir(copy.folder):
            os.rename(copy.folder, rescued)
        is_old = os.path.isfile(f"{old}/.git")
        copy.make(tip, rescued if os.path.isdir(rescued) else old if is_old else "")
    delete(rescued)
    if source_of(copy.folder) != copy.source:
        write_atomic(f"{copy.folder}/.git/{SOURCE_FILE}", copy.source)


def _copy_file(theirs: str, ours: str) -> None:
    delete(ours)
    os.makedirs(os.path.dirname(ours), exist_ok=True)
    shutil.copy(theirs, ours)


def _reset_submodules(repo: Repo, commit: str, label: str) -> None:
    for name, wanted in repo.submodules(commit).items():
        inner = repo.inner(name)
        files = inner.files_tree()
        inner.save(inner.commit_of(files, "HEAD", label))
        inner.reset(files, wanted)
        _reset_submodules(inner, wanted, label)
