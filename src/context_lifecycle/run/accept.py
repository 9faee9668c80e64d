"""`cl accept`: merges a run's work aside, checks the result, and then moves the person's branch."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from context_lifecycle.config.paths import RunPaths
from context_lifecycle.config.portable import Portable
from context_lifecycle.errors import CLError, Refused
from context_lifecycle.io.checkouts import checkout_of, common_git_dir
from context_lifecycle.io.files import Lock
from context_lifecycle.io.git import git_environment
from context_lifecycle.models.run import RunRecord
from context_lifecycle.run.rechecking import check_commit, failures
from context_lifecycle.text import listed
from context_lifecycle.views.summary import run_summary
from context_lifecycle.workspace.branch_state import branch_head, merge_work, stands_on, state_of
from context_lifecycle.workspace.clearing import clear, editing
from context_lifecycle.workspace.commits import commit_message
from context_lifecycle.workspace.fast_forward import PersonsCheckout
from context_lifecycle.workspace.repository import Repo

_WAITING_SECONDS = 3_600.0


@dataclass
class Acceptance:
    """One `cl accept`: its flags, and its ways to speak to the person."""

    squash: bool
    pull_request: bool
    force: bool
    say: Callable[[str], None]
    confirm: Callable[[], None]  # raises unless the person goes on

    def accept(self, chosen: RunRecord) -> None:
        paths = RunPaths(chosen.anchor, chosen.name)
        with contextlib.ExitStack() as locks:
            locks.enter_context(Lock(paths.accept_lock, _WAITING_SECONDS))
            run = locks.enter_context(editing(chosen))
            checkout = PersonsCheckout(_checkout_for(run), paths.fast_forward)
            checkout.take_back_unfinished()
            state, work = state_of(run), branch_head(run) or run.tip
            if state == "discarded":
                raise Refused(f"{run.name} was discarded, so there is nothing to accept.")
            below = [locks.enter_context(editing(each)) for each in stands_on(run)]
            # One whose branch has gone on since stays open, with the rest of its work.
            taken = [r for r in below if checkout.repo.is_ancestor(branch_head(r) or r.tip, work)]
            if state == "merged":
                self.say(f"{run.name} is already merged.")
            else:
                self._deliver(run, [r for r in below if state_of(r) != "merged"], work, checkout)
            if state == "merged" or not self.pull_request:
                self._clear([*taken, run])

    def _deliver(
        self, run: RunRecord, below: list[RunRecord], work: str, checkout: PersonsCheckout
    ) -> None:
        runs, repo = [*below, run], checkout.repo
        if below:
            names = ", ".join(each.name for each in below)
            self.say(f"{run.name} stands on {names}, so their work is taken with it.")
        concerns = _concerns(runs)
        for concern in concerns:
            self.say(f"Concern: {concern}")
        self._require_fit(runs, work, checkout)
        remote = _remote(repo, checkout.branch) if self.pull_request else ""
        result = self._merged(runs, work, checkout)
        if not self.pull_request:
            checkout.require_room_for(result)
        if concerns:
            self.confirm()
        self._check(run, result)
        if self.pull_request:
            self.say(_open_pull_request(repo, remote, checkout.branch, runs, work))
        else:
            checkout.fast_forward(result)
            verb, target = "Squashed" if self.squash else "Merged", checkout.branch or "HEAD"
            self.say(f"{verb} {run.branch} into {target}, which is now at {result[:12]}.")

    def _refuse(self, problem: str, fix: str) -> None:
        """Raises a refusal that `--force` overrides."""
        if not self.force:
            raise Refused(f"{problem} Nothing was changed.", f"{fix}, or add --force.")
        self.say(f"{problem} Going on, because of --force.")

    def _require_fit(self, runs: list[RunRecord], work: str, checkout: PersonsCheckout) -> None:
        run, name = runs[-1], shlex.quote(runs[-1].name)
        if not work or not checkout.repo.differences(run.base, work):
            raise Refused(f"{run.branch} holds no change.", f"see `cl status --run {name}`.")
        if checkout.branch == run.branch:
            raise Refused(f"You are on {run.branch} itself.", "switch to the branch that takes it.")
        for each in runs:
            if state_of(each) != "ready":
                problem = f"{each.name} is not ready. {run_summary(each).headline}."
                self._refuse(problem, f"see `cl status --run {shlex.quote(each.name)}`")
        if checkout.branch != run.base_branch:
            began, here = (b or "a detached HEAD" for b in (run.base_branch, checkout.branch))
            self._refuse(f"{run.name} began on {began}, and you are on {here}.", "switch back")

    def _merged(self, runs: list[RunRecord], work: str, checkout: PersonsCheckout) -> str:
        """Makes the commit that the person's branch is to move to."""
        run, repo, head = runs[-1], checkout.repo, checkout.head
        tree, conflicts = merge_work(run, head, work)
        if conflicts:
            raise Refused(
                f"{run.branch} conflicts with {checkout.branch or 'HEAD'} in {listed(conflicts)}. "
                "Nothing was changed.",
                f"run `git merge {shlex.quote(run.branch or '')}`, and resolve the conflict.",
            )
        if self.pull_request:  # it is only checked
            return repo.commit_of(tree, head, "Merge\n")
        if not self.squash and repo.is_ancestor(head, work):
            return work
        tasks = "\n\n".join(each.task or each.name for each in reversed(runs))
        done = "\n".join(map(_kept_work, runs))
        text = f"{tasks}\n\n{done}" if self.squash else f"Merge branch '{run.branch}'\n\n{tasks}"
        options = ["-p", head, *([] if self.squash else ["-p", work])]
        options += ["--gpg-sign"] * (repo.ask("config", "--bool", "commit.gpgsign") == "true")
        return repo.git(*repo.identity, "commit-tree", *options, tree, given=commit_message(text))

    def _check(self, run: RunRecord, result: str) -> None:
        try:
            failed = failures(check_commit(run, result))
        except Refused as error:
            self._refuse(error.problem, "run the checks yourself")
        else:
            if failed:
                self.say(failed)
                self._refuse("The checks fail on the merged result.", "mend the work")

    def _clear(self, runs: list[RunRecord]) -> None:
        for run in runs:
            had_any = branch_head(run) or os.path.isdir(run.worktree or "")
            saved = clear(run, "merged")
            for line in [f"Cleared {run.name} away."] * bool(had_any) + saved:
                self.say(line)


def _checkout_for(run: RunRecord) -> str:
    """The person may be in a linked worktree of the run's repository."""
    here = checkout_of(os.getcwd())
    return here if here and common_git_dir(here) == common_git_dir(run.repo) else run.repo


def _concerns(runs: list[RunRecord]) -> list[str]:
    labels = ((f"{run.name}: " if runs[1:] else "", run) for run in runs)
    return [label + concern for label, run in labels for concern in run_summary(run).concerns]


def _remote(repo: Repo, branch: str) -> str:
    """Finds where a pull request goes, and refuses before anything is pushed if none can."""
    if not shutil.which("gh"):
        raise Refused("--pr needs GitHub's `gh`, which is not on PATH.", "install it, and log in.")
    remotes = repo.git("remote").split()
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    for name in (*(repo.ask("config", key) for key in keys), "origin", *remotes):
        if name and name in remotes:
            return name
    raise Refused("--pr needs a remote, and there is none.", "add one with `git remote add`.")


def _open_pull_request(repo: Repo, remote: str, base: str, runs: list[RunRecord], work: str) -> str:
    """Pushes with the person's own hooks and credentials. The run stays open."""
    branch, env = runs[-1].branch or "", git_environment(repo.folder)
    push = ["git", "push", "--quiet", remote, f"{work}:refs/heads/{branch}"]
    if subprocess.run(push, cwd=repo.folder, env=env | {"GIT_TERMINAL_PROMPT": "1"}).returncode:
        raise CLError(f"Git could not push {branch} to {remote}.", "mend that, and run this again.")
    title = commit_message(runs[-1].task or runs[-1].name).partition("\n")[0]
    body = Portable(repo.folder).text("\n\n".join(map(_description, reversed(runs))))
    create = ["gh", "pr", "create", "--head", branch, "--title", title, "--body", body]
    create += ["--base", base] * bool(base)
    made = subprocess.run(create, cwd=repo.folder, env=env, capture_output=True, text=True)
    answer = (made.stderr if made.returncode else made.stdout).strip()
    if made.returncode and "already exists" not in answer:
        problem = f"{branch} is pushed to {remote}, but `gh` opened no pull request: {answer}"
        raise CLError(problem, "mend that, and run this again.")
    return f"Pushed {branch} to {remote}. The run stays open until it is merged.\n{answer}"


def _kept_work(run: RunRecord) -> str:
    return "\n".join(f"- {cycle.summary}" for cycle in run.cycles if cycle.kept and cycle.commit)


def _description(run: RunRecord) -> str:
    summary = run_summary(run)
    parts = {
        "Task": summary.task,
        "Work": _kept_work(run),
        "Tests": summary.tests.sentence,
        "Concerns": "\n".join(f"- {concern}" for concern in summary.concerns) or "None.",
        "Cost": str(summary.cost),
    }
    return "\n\n".join(f"## {heading}\n\n{text}" for heading, text in parts.items() if text)
