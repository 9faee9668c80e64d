"""Works on a run that has ended: checks another commit in its copy, and reverses its cycles."""

from __future__ import annotations

from collections.abc import Sequence

from context_lifecycle.changes.undo import Undone
from context_lifecycle.config import trust
from context_lifecycle.config.documents import load_config
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import Refused
from context_lifecycle.models.run import Checked, CycleRecord, RunRecord
from context_lifecycle.run.checks import Checker, CheckResults
from context_lifecycle.run.concerns import concerns, put_own_tests_back
from context_lifecycle.run.output import tell
from context_lifecycle.session.runs import save_run
from context_lifecycle.session.state import Session
from context_lifecycle.text import is_under
from context_lifecycle.workspace.branch_state import branch_head, merge, state_of, with_parents
from context_lifecycle.workspace.choosing import cycle_numbered
from context_lifecycle.workspace.clearing import checked_out_at, copy_of, editing, reopen_copy
from context_lifecycle.workspace.cloning import send_objects
from context_lifecycle.workspace.copy import WorkingCopy
from context_lifecycle.workspace.repository import ABSENT, Difference, Repo

_FAILS = "The checks have not passed since `cl undo`."
_EMPTY = "`cl undo` has reversed all of its work."
_PASSES = "The checks passed again after `cl undo`."
_UNDONE = "You have undone "


def check_commit(run: RunRecord, commit: str, copy: WorkingCopy | None = None) -> Checked:
    """Runs the gate and the validation on a commit of the person's repository, and on it alone."""
    if not (run.gate_command or run.validation_command):
        return Checked()
    paths = SessionPaths(run.anchor, run.session_id)
    if not paths.exists():
        raise Refused(f"{run.name} has lost its session, which holds the sandbox for its checks.")
    copy = copy or _opened_copy(run)
    checker, session = Checker.of_record(run, copy), Session(paths)
    send_objects(Repo(run.repo), copy.repo, commit, run.tip, copy.branch)
    with copy.only(commit):
        copy.repo.stage(commit)  # for a check that asks Git which files there are
        try:
            gate = checker.run("gate", session, is_journalled=False)
            validation = checker.run("validation", session, is_journalled=False)
            return CheckResults(gate, validation).checked
        finally:
            copy.repo.stage("HEAD")


def failures(result: Checked) -> str:
    """Returns the output of each check that failed, or nothing."""
    outcomes = {
        "gate": (result.gate, result.gate_output),
        "validation": (result.validation, result.validation_output),
    }
    return "\n".join(f"The {n} {text}" for n, (word, text) in outcomes.items() if word == "failed")


def _opened_copy(run: RunRecord) -> WorkingCopy:
    """Makes the copy ready for checks, whatever a kill or a deletion has done to it."""
    config, copy = load_config(run.anchor), reopen_copy(run, tell)
    put_own_tests_back(copy.folder)
    copy.gather(run.tip)
    set_up = run.flags.get("worktree_setup") or config.loop.worktree_setup
    if copy.is_new and set_up and trust.approver(run.anchor, set_up) == "person":
        Checker(run, {}, copy).set_up(set_up, config.loop.validation_timeout_seconds)
        copy.mark_set_up()
    return copy


def undo_on_branch(
    chosen: RunRecord,
    cycle: int | None,
    to: str,
    paths: Sequence[str],
    *,
    force: bool,
    dry_run: bool,
) -> Undone:
    """Commits the reversal of one cycle, of all since the commit `to`, or of the whole run."""
    with editing(chosen) as run:
        if (state := state_of(run)) in ("merged", "discarded"):
            raise Refused(f"{run.name} is {state}.", "use `git revert`." * (state == "merged"))
        if place := checked_out_at(run):
            raise Refused(f"{run.branch} is checked out in {place}.", "switch branches there.")
        repo, head = Repo(run.repo), branch_head(run)
        old, new, cycles = to or run.base, run.tip, run.cycles
        if cycle:
            cycles = [one := cycle_numbered(run, cycle)]
            old, new = (one.start_commit, one.commit) if one.commit else (head, head)
        tree, overlaps = _reversal(repo, head, old, new, paths, force=force)
        cut_off = [] if paths or to else [one for one in cycles if one.is_pending]
        dropped = _drop_unchecked(run, cut_off, dry_run=dry_run) if cut_off else []
        changes = repo.differences(head, tree)
        undone = Undone(
            restored=sorted({one.name for one in (*changes, *dropped)}),
            removed=[one.name for one in (*changes, *dropped) if one.mode == ABSENT],
            skipped=[(name, "a later commit changed the same lines") for name in overlaps],
        )
        if changes and not dry_run:
            what = f"cycle {cycle}" if cycle else f"the work since {old[:12]}"
            what = f"part of {what}" if paths or overlaps else what
            commit = repo.commit_of(tree, head, f"Undo {what}\n")
            undone.gaps, undone.point = _adopt(run, head, commit, what), head[:12]
        if dropped and not dry_run:
            saved = f"the commit {cut_off[-1].undone_commit} in {run.worktree}"
            undone.gaps.append(f"The work that was not yet on the branch is saved as {saved}.")
        return undone


def _drop_unchecked(
    run: RunRecord, cycles: list[CycleRecord], *, dry_run: bool
) -> list[Difference]:
    """Sets aside the work of cycles that were cut off, which only the copy holds."""
    if not (copy := copy_of(run)).is_made:
        return []
    changes = copy.repo.differences(copy.tree(), run.tip)
    if not dry_run:
        copy.gather(run.tip)
        cycles[-1].undone_commit = copy.set_aside("Work that `cl undo` set aside", run.tip)
        for cycle in cycles:
            cycle.is_pending, cycle.kept, cycle.is_undone_by_user = False, False, True
        run.baseline.tree = ""
        save_run(run)
    return changes


def _reversal(
    repo: Repo, head: str, old: str, new: str, paths: Sequence[str] = (), *, force: bool = False
) -> tuple[str, list[str]]:
    """Merges into `head` the way back from `new` to `old`. Returns the tree and what it skips."""
    changes = repo.differences(old, new)
    wanted = [one for one in changes if not paths or any(is_under(one.name, p) for p in paths)]
    before = repo.reverted(f"{new}^{{tree}}", wanted)
    tree, overlaps = merge(
        repo.folder, *(with_parents(repo.folder, t, new) for t in (head, before))
    )
    marked = (one for one in repo.differences(before if force else head, tree))
    tree = repo.reverted(tree, (one for one in marked if one.name in overlaps))
    return tree, [] if force else overlaps


def _adopt(run: RunRecord, head: str, commit: str, what: str) -> list[str]:
    """Checks the commit first, so that a kill meanwhile changes nothing. Returns the news."""
    repo, copy = Repo(run.repo), _opened_copy(run)
    try:
        result = check_commit(run, commit, copy)
        failed = failures(result)
    except Refused as error:
        result, failed = Checked(), error.problem
    copy.move_to(commit)
    outdated = concerns(run, run.repo, run.tip)
    run.branch, run.tip, run.now = copy.publish(commit, head), commit, result
    run.baseline.gate, run.baseline.tally, run.baseline.tree = result.gate, None, ""
    for cycle in (cycle for cycle in run.cycles if cycle.commit and not cycle.undone_commit):
        tree, overlaps = _reversal(repo, commit, cycle.start_commit, cycle.commit)
        cycle.kept = bool(overlaps or repo.differences(commit, tree))
        cycle.is_undone_by_user = not cycle.kept
    run.concerns = [c for c in run.concerns if c not in outdated and not c.startswith(_UNDONE)]
    run.concerns += concerns(run, run.repo, commit)
    last = next((cycle.commit for cycle in reversed(run.cycles) if cycle.commit), commit)
    if repo.differences(last, commit):
        run.concerns.append(f"{_UNDONE}{what}, so the task may be unfinished.")
    if run.ended == "done" or run.detail in (_FAILS, _EMPTY):
        doubt = _FAILS if failed else "" if repo.differences(run.base, commit) else _EMPTY
        run.ended, run.detail = ("unverified", doubt) if doubt else ("done", _PASSES)
    save_run(run)
    return [f"{run.branch} is now at {commit[:12]}.", *filter(None, [failed])]
