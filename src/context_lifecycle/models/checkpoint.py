"""Where a piece of work stands."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from context_lifecycle.models.base import (
    FORMAT_VERSION,
    AsList,
    Block,
    PolicyBlock,
    Sentences,
    Text,
    Version,
    policy_keys_of,
)
from context_lifecycle.models.capsule import entry_from_text


class ContextRisk(PolicyBlock):
    """Flags that bind a session while this is its latest checkpoint."""

    long_lived_session: bool = Field(default=False, description="Warn on any tool.")
    high_parallelism: bool = Field(default=False, description="Block spawns.")
    subagent_heavy: bool = Field(default=False, description="Warn on spawns.")
    checkpoint_stale: bool = Field(default=False, description="Block work until a new checkpoint.")
    reload_scope_too_large: bool = Field(default=False, description="Warn on Read, Bash and Glob.")


class Orchestrator(Block):
    policy_keys: ClassVar = policy_keys_of(context_risk=ContextRisk)

    last_compacted_at: Text = ""
    current_cycle_id: Text = ""
    active_capsule_ids: Sentences = []
    active_worker_ids: Sentences = []
    next_allowed_action: Text = ""
    context_risk: ContextRisk = Field(default_factory=ContextRisk)


class RelaunchMetadata(Block):
    """Shown by `cl session resume`; never run."""

    relaunch_command: Text = ""
    relaunch_args: Sentences = []
    environment: dict[str, Text | None] = {}


class WorkerOutput(Block):
    worker_id: Text = ""
    capsule_id: Text = ""
    summary: Text = ""
    artifact_path: Text = ""
    timestamp: Text = ""


class Blocker(Block):
    blocker_id: Text = ""
    description: Text = ""
    capsule_id: Text = ""
    since: Text = ""


class GitState(Block):
    branch: Text = ""
    head: Text = ""
    dirty: Sentences = []


class LastTest(Block):
    command: Text = ""
    result: Text = Field(default="unknown", description="passed, failed or unknown.")
    output: Text = Field(default="", description="Its end, unless it passed.")
    edited_since: bool = False
    tally: dict[str, int | str] | None = Field(default=None, description="Its printed counts.")


class Observed(Block):
    """What `cl` saw, as opposed to what the agent says. Git gets no prompt and no command."""

    prompts: Sentences = Field(default=[], description="The task's first prompt, and the latest.")
    files_changed: Sentences = []
    unlisted_files: int = Field(default=0, description="Changed too, but too many to list.")
    work_digest: Text = Field(default="", description="Of the changed files, when it is done.")
    out_of_scope: Sentences = Field(default=[], description="Changed outside the lease's scope.")
    unlisted_out_of_scope: int = 0
    commands: Sentences = []
    failures: Sentences = []
    checked_after_last_edit: bool | None = Field(
        default=None, description="Whether a test or check ran after the last edit; null: no edit."
    )
    last_test: LastTest | None = None
    plan: Text = Field(default="", description="The agent's last, since its own checkpoint.")
    last_words: Text = ""
    git: GitState = Field(default_factory=GitState)
    evidence: dict[str, Text] = Field(default={}, description="Each evidence file's SHA-256.")
    runtime: Text = ""
    usage: dict[str, int | float] = Field(default={}, description="By budget, if it is known.")
    is_estimate: bool = Field(default=False, description="Its dollars rest on a guessed price.")


class Validation(Block):
    """The outcome of the handoff's `validation_command`."""

    command: Text = ""
    passed: bool = False
    output: Text = ""


class LoopCheckpoint(Block):
    """Everything that the next session needs. Each one stands without its predecessors."""

    policy_keys: ClassVar = {
        "orchestrator": "",
        "context_risk": "orchestrator",
        **dict.fromkeys(ContextRisk.model_fields, "orchestrator.context_risk"),
    }

    checkpoint_id: Text = ""
    schema_version: Version = FORMAT_VERSION
    created_at: Text = ""
    updated_at: Text = ""
    parent_checkpoint_id: Text = Field(default="", description="Empty for the first.")
    session_id: Text = ""
    saved_by: Literal["hand", "command", "subagent", "automatic"] = Field(
        default="hand", description="`command` is `cl checkpoint`; `automatic` is `cl` unasked."
    )
    task: Text = ""
    task_is_prompt: bool = Field(default=False, description="If so, Git does not get the task.")
    replaced_task: Text = Field(
        default="", description="The lease's own task, if a cleared context was given another."
    )
    done: bool = Field(default=False, description="The task is finished.")
    operator_summary: Text = Field(default="", description="The outcome, for a person.")
    next_actions: Sentences = []
    active_capsule_ids: Sentences = []
    orchestrator_cycle_id: Text = ""
    last_completed_cycle: Text = ""
    current_phase: Text = ""
    current_operational_state: Text = Field(default="", description="The status, in one line.")
    latest_worker_outputs: Annotated[
        list[Annotated[WorkerOutput, entry_from_text("summary")]], AsList
    ] = []
    older_worker_outputs: int = Field(default=0, description="Held only by earlier checkpoints.")
    set_aside: dict[str, Text] = Field(
        default={}, description="What checkpoints said that Git had put away when this was saved."
    )
    unresolved_blockers: Annotated[
        list[Annotated[Blocker, entry_from_text("description")]], AsList
    ] = []
    next_scheduled_action: Text = ""
    next_wakeup_reason: Text = ""
    relaunch_metadata: RelaunchMetadata = Field(default_factory=RelaunchMetadata)
    compaction_status: Text = Field(default="", description="compacted, pending or not_required.")
    orchestrator: Orchestrator = Field(default_factory=Orchestrator)
    observed: Observed = Field(default_factory=Observed)
    validation: Validation | None = None


class Trigger(Block):
    """The file that made a watcher open a session. It is how the watcher knows not to again."""

    watcher: Text = ""
    path: Text = ""
    sha256: Text = ""
    size: int = 0
    sequence: int = Field(default=1, description="1, plus one for each dispatch on that file.")
    with_command: bool = Field(default=False, description="The watcher is to run the worker too.")


class SessionRecord(Block):
    """`session.yaml`: a session's place in its lineage. It is written once, so clones agree."""

    session_id: Text = ""
    schema_version: Version = FORMAT_VERSION
    created_at: Text = ""
    resumed_from: Text = Field(default="", description="The session that this one continues.")
    resumed_checkpoint_id: Text = Field(default="", description="The checkpoint it started from.")
    issuers: Sentences = Field(default=[], description="Who handed it down, nearest first.")
    cycle: int = Field(default=1, description="1, plus one for each resume.")
    trigger: Trigger | None = None


class PrunedSession(SessionRecord):
    """`pruned/<id>.yaml`: what is left of a session, so that links to it do not dangle."""

    held: Sentences = Field(default=[], description="The ids of its checkpoints and capsules.")
