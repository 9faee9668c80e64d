"""Reads from Git how a run's branch stands, so that a merge by hand needs no word to `cl`."""

from __future__ import annotations

import os

from context_lifecycle.io.git import GitError, ask_git, git_bytes, git_fields, is_ancestor
from context_lifecycle.session.runs import is_under_way, load_run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal

    from context_lifecycle.models.run import RunRecord

    RunState = Literal["running", "ready", "attention", "merged", "discarded"]

_MERGE_SECONDS = 600.0
_NOBODY = {
    f"GIT_{role}_{key}": "cl" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
}


def state_of(run: RunRecord) -> RunState:
    if is_under_way(run):
        return "running"
    if run.cleared_as:
        return run.cleared_as
    if not run.branch:
        return "ready" if run.ended == "done" else "attention"
    if not run.tip:  # its branch has yet to be made
        return "attention"
    try:
        head, targets = _branches(run)
    except GitError:  # the repository has moved, so nothing says that the work may go
        return "attention"
    if run.tip != run.base and _is_merged(run, head or run.tip, targets):
        return "merged"
    if not head:
        return "discarded"
    is_ready = run.ended == "done" and head == run.tip and not discarded_below(run)
    return "ready" if is_ready else "attention"


def is_open(run: RunRecord, state: RunState) -> bool:
    """Tells whether the run still works, or waits for other runs or the person's decision."""
    waits = bool(run.branch or run.task_list) and state in ("ready", "attention")
    return state == "running" or waits


def branch_head(run: RunRecord) -> str:
    """Returns the commit that the run's branch is at, or nothing if the branch is gone."""
    head = ask_git(run.repo, "rev-parse", "-q", "--verify", f"refs/heads/{run.branch}") or ""
    return "" if run.cleared_as and head != run.tip else head  # that name is the person's now


def commit_named(run: RunRecord, name: str) -> str:
    """Returns the id of a commit on the run's branch, or nothing if `name` is no such commit."""
    commit = ask_git(
        run.repo, "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}"
    )
    if not commit:
        return ""
    steps = ((run.base, commit), (commit, run.tip))
    is_between = all(is_ancestor(run.repo, old, new) for old, new in steps)
    return commit if is_between else ""


def conflicts(run: RunRecord) -> list[str]:
    """Lists the files that would conflict in a merge into the branch that the run began on."""
    if not run.branch or run.cleared_as or run.tip == run.base:
        return []
    try:
        head, targets = _branches(run)
        if not (head and targets and targets[0] != run.base):
            return []
        files = merge(run.repo, targets[0], head)[1]  # it spares most of a long stack the rest
        return merge_work(run, targets[0], head)[1] if files and run.after else files
    except GitError:
        return []


def stands_on(run: RunRecord) -> list[RunRecord]:
    """Lists, read-only, the runs that it comes after, and theirs, the earliest first."""
    found = {run.name: run}
    for later in (waiting := [run]):
        for name in later.after:
            earlier = None if name in found else load_run(run.anchor, name, read_only=True)
            if earlier and earlier.started_at <= later.started_at:  # else it only has the name
                waiting.append(found.setdefault(name, earlier))
    return waiting[:0:-1]


def discarded_below(run: RunRecord) -> list[str]:
    """Names the runs that it comes after whose work was thrown away, and is still on its branch."""
    names = []
    for name in run.after:
        earlier = load_run(run.anchor, name, read_only=True)
        if earlier and earlier.started_at > run.started_at:  # cleared, and since run again
            is_gone = not is_ancestor(run.repo, run.base, f"refs/heads/{run.base_branch}")
        else:
            is_gone = bool(earlier and earlier.cleared_as == "discarded")
        names += [name] * is_gone
    return names


def merge_work(run: RunRecord, onto: str, work: str) -> tuple[str, list[str]]:
    """Merges a run's commit into one of the person's, as `merge` does."""
    # Squashed, the work that it stands on is no ancestor, and would conflict with itself.
    if squashed := [each.tip for each in stands_on(run) if state_of(each) == "merged"]:
        onto = with_parents(run.repo, onto, onto, *squashed)
    return merge(run.repo, onto, work)


def merge(repo: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """Returns the tree of a three-way merge, and the files in conflict. No file or ref changes."""
    return _merge_each(repo, [ours], theirs)[0]


def with_parents(repo: str, commit: str, *parents: str) -> str:
    """Makes a throwaway commit with the same files, by which a merge is given another base."""
    words = (word for parent in dict.fromkeys(parents) for word in ("-p", parent))
    made = git_bytes(
        repo, "commit-tree", "--no-gpg-sign", *words, f"{commit}^{{tree}}", env=_NOBODY
    )
    return made.decode().strip()


def _merge_each(repo: str, ours: Sequence[str], theirs: str) -> list[tuple[str, list[str]]]:
    pairs = "".join(f"{commit} {theirs}\n" for commit in ours).encode()
    command = ("merge-tree", "--stdin", "--name-only", "--no-messages")
    output = os.fsdecode(git_bytes(repo, *command, given=pairs, timeout=_MERGE_SECONDS))
    results = (record.split("\0") for record in output.split("\0\0")[:-1])
    # Git can report a conflict, such as over a renamed folder, without naming a file.
    return [(tree, files or ["."] * (is_clean == "0")) for is_clean, tree, *files in results]


def _branches(run: RunRecord) -> tuple[str, list[str]]:
    """Returns the commit of the run's branch, and those of the branches that could have taken it.

    They are the branch that it began on, that branch in each remote, and the current branch.
    """
    began_on = [f"refs/remotes/*/{run.base_branch}"] if run.base_branch else []
    form = "--format=%(HEAD)%(objectname) %(refname)"
    listing = os.fsdecode(git_bytes(run.repo, "for-each-ref", form, "refs/heads", *began_on))
    head, own, others = "", list[str](), []
    for line in listing.split("\n")[:-1]:
        commit, ref = line[1:].split(" ", 1)
        if ref == f"refs/heads/{run.branch}":
            head = commit
        elif ref == f"refs/heads/{run.base_branch}":
            own.append(commit)
        elif ref.startswith("refs/remotes/") or (line[0] == "*" and _can_take(run, ref)):
            others.append(commit)
    return head, own + others


def _can_take(run: RunRecord, ref: str) -> bool:
    """A branch that was made from the run's, to try the work out, has not taken it."""
    if ref.startswith("refs/heads/cl/"):
        return False
    first = (ask_git(run.repo, "log", "--walk-reflogs", "--format=%H", ref, "--") or "").split()
    return not first or not is_ancestor(run.repo, run.tip, first[-1])


def _is_merged(run: RunRecord, work: str, targets: list[str]) -> bool:
    moved = [commit for commit in dict.fromkeys(targets) if commit != run.base]
    try:
        if not moved or not git_bytes(run.repo, "rev-list", "-1", work, "--not", *moved):
            return bool(moved)
        return _was_squashed(run, work, moved)
    except GitError:  # Git has pruned the commits of a deleted branch
        return False


def _was_squashed(run: RunRecord, work: str, targets: list[str]) -> bool:
    """Looks for a commit that a merge of the work would not change, as after a squash or a rebase.

    Only the commits that touch the work's files are tried, so later edits hide nothing.
    """
    changed = git_fields(run.repo, "diff-tree", "-r", "-z", "--name-only", run.base, work)
    paths = [name for name in changed if "\n" not in name]
    if not paths:
        return False
    asked = os.fsencode("\n".join([*targets, f"^{run.base}", "--", *paths, ""]))
    options = ("--stdin", "-z", "--full-history", "--no-renames", "--no-show-signature")
    form = ("--name-only", "--format=%x01%H %T %b")
    log = git_bytes(run.repo, "--literal-pathspecs", "log", *options, *form, given=asked)
    trees, touched = {}, set[str]()
    for entry in os.fsdecode(b"\0" + log).split("\0\1")[1:]:
        heading, *files = entry.split("\0")
        commit, tree, body = heading.split(" ", 2)
        if f"commit {work}" in body.splitlines():  # `git merge --squash`, even with conflicts
            return True
        trees[commit] = tree
        touched.update(name.lstrip("\n") for name in files)
    if not touched.issuperset(paths):
        return False
    merges = _merge_each(run.repo, list(trees), work)
    return any(merged == (tree, []) for tree, merged in zip(trees.values(), merges, strict=True))
