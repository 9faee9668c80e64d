# Where the work stands. It goes in .context/sessions/<session id>/checkpoints/.
# `cl checkpoint` writes these for you, and adds what it observed.
checkpoint_id: ""
schema_version: "0.1"
created_at: ""                # parents, then times, decide which checkpoint is the latest
updated_at: ""
parent_checkpoint_id: ""      # empty for the first
task: ""
done: false                   # true once the whole task is finished
operator_summary: ""          # the outcome so far, for a person
next_actions: []
current_phase: ""
current_operational_state: "" # the status, in one line
active_capsule_ids: []
orchestrator_cycle_id: ""
last_completed_cycle: ""
latest_worker_outputs: []     # - {worker_id: ..., capsule_id: ..., summary: ..., artifact_path: ..., timestamp: ...}
unresolved_blockers: []       # - {blocker_id: ..., description: ..., capsule_id: ..., since: ...}
next_scheduled_action: ""
next_wakeup_reason: ""
compaction_status: ""         # compacted, pending or not_required

relaunch_metadata:            # shown by `cl session resume`; never run
  relaunch_command: ""
  relaunch_args: []
  environment: {}             # no secrets

orchestrator:
  last_compacted_at: ""
  current_cycle_id: ""
  active_capsule_ids: []
  active_worker_ids: []
  next_allowed_action: ""
  context_risk:               # these apply while this is the session's latest checkpoint
    long_lived_session: false      # warns on any tool
    high_parallelism: false        # blocks spawns
    subagent_heavy: false          # warns on spawns
    checkpoint_stale: false        # blocks work until the next checkpoint
    reload_scope_too_large: false  # warns on Read, Bash and Glob
