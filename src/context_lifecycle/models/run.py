"""What one `cl run` did, cycle by cycle, and why it ended."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from context_lifecycle.models.base import FORMAT_VERSION, Block, Sentences, Text, Version
from context_lifecycle.models.handoff import VALIDATION_SECONDS
from context_lifecycle.testing.tally import Tally

ApiEnding = Literal["usage-limit", "auth", "billing", "api-error"]
Ending = Literal[
    "done",
    "exited",
    "lease",
    "cycles",
    "no-progress",
    "blocked",
    "budget",
    "deadline",
    "revoked",
    "signal",
    "unverified",
    "stopped",
    ApiEnding,
]
CycleEnding = Literal[Ending, "idle"]
Result = Literal["passed", "failed"]


class Wait(Block):
    """A pause because the API failed."""

    reason: ApiEnding
    detail: Text = Field(default="", description="The client's own error.")
    started_at: Text = ""
    until: Text = Field(default="", description="When it is to end, or ended.")


class Counts(Block):
    """How many tests came out each way."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0


class Checked(Block):
    """How the gate and the validation came out. Null: there is none, or it did not run."""

    gate: Result | None = None
    gate_output: Text = Field(default="", description="How it failed, and which tests did.")
    validation: Result | None = None
    validation_output: Text = Field(default="", description="Likewise.")
    tests: Counts | None = Field(default=None, description="The gate's, else the validation's.")


class Objection(Block):
    """A reason for which a `--done` did not stand."""

    kind: Literal[
        "gate", "validation", "undone", "commit", "branch", "tests", "told", "review", "silence"
    ]
    text: Text

    @property
    def is_final(self) -> bool:
        """Tells whether no reason that the agent may give could outweigh it."""
        return self.kind in ("validation", "undone")


class Amounts(Block):
    """What has been counted, even where the whole is unknown."""

    tokens: int = 0
    usd: float = 0.0
    unpriced: int = Field(default=0, description="The tokens that `usd` leaves out.")

    def __add__(self, other: Amounts) -> Amounts:
        return Amounts(**{name: value + getattr(other, name) for name, value in self})

    def __sub__(self, other: Amounts) -> Amounts:
        return Amounts(**{name: value - getattr(other, name) for name, value in self})


class Spending(Block):
    """One session of a run: who worked in it, and what it cost."""

    session_id: Text = ""
    runtime: Text = Field(default="", description="Empty for a program without hooks.")
    started_at: Text = ""
    ended_at: Text = ""
    waits: list[Wait] = []
    tokens: int | None = Field(default=None, description="Null: unknown.")
    usd: float | None = Field(default=None, description="Null: unknown.")
    used: Amounts = Field(default_factory=Amounts, description="What the run's totals count.")
    counted_from: Amounts = Field(default_factory=Amounts, description="The session's, at first.")


class Review(Spending):
    """A second agent's judgement of the whole work."""

    cycle: int = Field(default=0, description="The cycle whose `--done` it judged.")
    verdict: Literal["approved", "objected", "none"] | None = Field(
        default=None, description="Null while it runs. `none`: silence, a crash or a limit."
    )
    summary: Text = Field(default="", description="The reviewer's words, or why there are none.")
    findings: Sentences = []


class CycleRecord(Checked, Spending):
    """One lease's worth of work. Its gate ran before any undo, and its validation after."""

    number: int = 1
    ended: CycleEnding | None = Field(default=None, description="Null while it runs.")
    detail: Text = Field(default="", description="Why it ended, in a sentence.")
    summary: Text = Field(default="", description="What the agent says that it did or tried.")
    files: Sentences = Field(default=[], description="What it changed, even if that was undone.")
    unlisted_files: int = Field(default=0, description="How many more than `files` names.")
    claims_done: bool = Field(default=False, description="Its last word was `--done`.")
    objections: list[Objection] = Field(default=[], description="Why that did not stand.")
    is_pending: bool = Field(default=False, description="Its work is not yet kept or undone.")
    kept: bool = Field(default=True, description="False: it was undone.")
    is_undone_by_user: bool = Field(default=False, description="With `cl undo`.")
    flaky: Sentences = Field(default=[], description="Tests that failed once, and then passed.")
    start_point: Text = Field(default="", description="The snapshot from before it.")
    end_point: Text = Field(default="", description="The snapshot of its work, before any undo.")
    start_commit: Text = Field(default="", description="The run's branch before it.")
    commit: Text = Field(default="", description="The commit that holds its work.")
    undone_commit: Text = Field(default="", description="What it tried, in the working copy.")
    reverted_by: Text = Field(default="", description="The commit that `cl undo` made.")
    commit_refusal: Text = Field(default="", description="Why its work was not committed.")
    refused_calls: int = Field(default=0, description="Calls that the client itself did not run.")


class WindowUse(Block):
    """The last reading of one of a subscription's usage windows."""

    runtime: Text
    name: Text
    percent: float
    resets_at: Text = ""
    is_overage: bool = False


class CheckPlace(Block):
    """Where a gate or a validation runs, and for how long at most."""

    folder: Text = Field(default=".", description="From the checkout's root.")
    seconds: float = VALIDATION_SECONDS


class Baseline(Block):
    """What the next cycle is measured against. It is in the record, so no resume can reset it."""

    gate: Result | None = Field(default=None, description="On the last work that was kept.")
    tally: Tally | None = Field(default=None, description="Likewise.")
    first_tallies: dict[str, Tally] = Field(default={}, description="Before the first cycle.")
    failed: list[str] = Field(default=[], description="Every test that has failed in this run.")
    is_instrumented: bool = Field(default=True, description="Runners are asked for a report.")
    tree: Text = Field(default="", description="The kept files, if the branch lacks some.")
    left_out: list[str] = Field(default=[], description="What the last commit could not hold.")
    aside: list[str] = Field(default=[], description="Sentences on stashes and side branches.")
    unpublished: Text = Field(default="", description="A kept commit on its way to the branch.")
    dirty_before: list[str] | None = Field(default=None, description="The person's, in place.")


class RunRecord(Block):
    """A run, through all its resumes. `cl status --json` shows it as `run`."""

    name: Text = ""
    run_id: Text = ""
    schema_version: Version = FORMAT_VERSION
    anchor: Text = ""
    repo: Text = Field(default="", description="The person's checkout.")
    folder: Text = Field(default=".", description="Where in the checkout it was started.")
    task: Text = ""
    after: Sentences = Field(default=[], description="The runs whose branches it starts from.")
    waits_for: Sentences = Field(default=[], description="Those of them that are not ready.")
    task_list: Text = Field(default="", description="The file that has its task.")
    list_process: Text = Field(default="", description="The `cl` that works through that file.")

    is_night: bool = False
    flags: dict[str, Any] = Field(default={}, description="What was typed, by the config's keys.")
    lease: dict[str, Any] = Field(default={}, description="The lease flags of its first session.")
    client_args: list[str] = Field(default=[], description="A night's words after `--`.")
    no_sandbox: bool = False
    runtime: Text = Field(default="", description="Empty for a program without hooks.")
    command: Text = Field(default="", description="The program and its arguments.")
    resume_command: Text = Field(default="", description="The command that continues the work.")
    gate_command: Text = ""
    validation_command: Text = ""
    commits: bool = Field(default=False, description="`cl` commits each cycle's work.")
    check_places: dict[str, CheckPlace] = Field(default={}, description="Where each check runs.")
    max_cycles: int = Field(default=1, description="The number that its last cycle may have.")
    max_usd: float = Field(default=0, description="0 is no limit.")
    max_tokens: int = Field(default=0, description="0 is no limit.")
    deadline: Text = ""

    worktree: Text | None = Field(default=None, description="The folder of its working copy.")
    branch: Text | None = None
    base: Text = Field(default="", description="The commit that it started from.")
    base_branch: Text = Field(default="", description="The person's branch at that time.")
    tip: Text = Field(default="", description="The commit that `cl` last gave the branch.")
    cleared_as: Literal["merged", "discarded"] | None = Field(
        default=None, description="Set once its branch and its working copy have been removed."
    )

    process: Text = Field(default="", description="`cl` itself, as `pid@start`.")
    session_id: Text = Field(default="", description="Where the work stands; never a review's.")
    log: Text = Field(default="", description="The file that holds a night's output.")
    started_at: Text = ""
    ended_at: Text = ""
    ended: Ending | None = Field(default=None, description="Null while it runs.")
    detail: Text = Field(default="", description="Why it ended, or what it is doing.")
    doing_since: Text = Field(default="", description="Set while a check or the set-up runs.")
    exit_code: int | None = None
    waiting: Wait | None = Field(default=None, description="The wait that is under way.")
    windows: list[WindowUse] = []

    before: Checked = Field(default_factory=Checked, description="Before the first cycle.")
    now: Checked = Field(default_factory=Checked, description="Of the files as they were left.")
    objections: list[Objection] = Field(default=[], description="To the last `--done`.")
    concerns: Sentences = Field(default=[], description="What to read before merging.")
    advice: Sentences = Field(default=[], description="Such as a flag that the client lacks.")
    tokens: int | None = Field(default=None, description="Of cycles and reviews. Null: unknown.")
    usd: float | None = Field(default=None, description="Of cycles and reviews. Null: unknown.")
    is_estimate: bool = Field(default=False, description="A price is that of a model's relative.")
    cycles: list[CycleRecord] = []
    reviews: list[Review] = []
    baseline: Baseline = Field(default_factory=Baseline)

    @property
    def root(self) -> str:
        """Gives the folder that the run works in."""
        return self.worktree or self.repo or self.anchor

    @property
    def next_cycle(self) -> int | None:
        """Gives None before the first, which is numbered on from the session that it resumes."""
        return self.cycles[-1].number + 1 if self.cycles else None
