"""What one `cl run` did, cycle by cycle, and why it ended."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from context_lifecycle.models.base import FORMAT_VERSION, Block, Sentences, Text, Version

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


class Checked(Block):
    """How the gate and the validation came out. Null: there is none, or it did not run."""

    gate: Result | None = None
    gate_output: Text = Field(default="", description="How it failed, with its output's end.")
    validation: Result | None = None
    validation_output: Text = Field(default="", description="Likewise.")


class CycleRecord(Checked):
    """One lease's worth of work. Its gate ran before any undo, and its validation after."""

    number: int = 1
    session_id: Text = ""
    started_at: Text = ""
    ended_at: Text = ""
    ended: CycleEnding | None = Field(default=None, description="Null while it runs.")
    detail: Text = Field(default="", description="Why it ended, in a sentence.")
    summary: Text = Field(default="", description="What the agent says that it did or tried.")
    files: Sentences = Field(default=[], description="What it changed, even if that was undone.")
    unlisted_files: int = Field(default=0, description="How many more than `files` names.")
    kept: bool = Field(default=True, description="False: it broke the gate, and was undone.")
    start_point: Text = Field(default="", description="The snapshot from before it.")
    end_point: Text = Field(default="", description="The snapshot of its work, before any undo.")
    commit: Text = Field(default="", description="What `--commit` made of it.")
    commit_refusal: Text = Field(default="", description="Why Git or a commit hook refused.")
    refused_calls: int = Field(default=0, description="Calls that the client itself did not run.")
    waits: list[Wait] = []
    tokens: int | None = Field(default=None, description="Null: unknown.")
    usd: float | None = Field(default=None, description="Null: unknown.")


class RunRecord(Block):
    """`run` in `cl status --json`."""

    run_id: Text = ""
    schema_version: Version = FORMAT_VERSION
    started_at: Text = ""
    ended_at: Text = ""
    ended: Ending | None = Field(default=None, description="Null while it runs.")
    detail: Text = Field(default="", description="Why it ended, or what it waits for.")
    exit_code: int | None = None
    process: Text = Field(default="", description="`cl run` itself, as `pid@start`.")
    task: Text = ""
    runtime: Text = Field(default="", description="Empty for a program without hooks.")
    command: Text = Field(default="", description="The program and its arguments.")
    resume_command: Text = Field(default="", description="The `cl run` that continues the work.")
    max_cycles: int = 1
    worktree: Text | None = Field(default=None, description="Its folder.")
    branch: Text | None = None
    gate_command: Text = ""
    validation_command: Text = ""
    kept_flags: dict[str, str | bool] = Field(default={}, description="What a resume takes over.")
    before: Checked = Field(default_factory=Checked, description="Before the first cycle.")
    now: Checked = Field(default_factory=Checked, description="Of the files as they were left.")
    waiting: Wait | None = Field(default=None, description="The wait that is under way.")
    advice: Sentences = Field(default=[], description="Such as a flag that the client lacks.")
    tokens: int | None = Field(default=None, description="Of all cycles. Null: unknown.")
    usd: float | None = Field(default=None, description="Of all cycles. Null: unknown.")
    is_estimate: bool = Field(default=False, description="A price is that of a model's relative.")
    cycles: list[CycleRecord] = []

    def as_json(self) -> dict[str, Any]:
        """With every key, null ones too."""
        return self.model_dump(mode="json", exclude={"schema_version", "process", "kept_flags"})
