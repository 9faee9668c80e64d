# What is known about one problem. It goes in .context/sessions/<session id>/active/.
# `cl checkpoint` and `cl capsule` write these for you.
capsule_id: ""                # `require_capsule` needs this, schema_version and status
schema_version: "0.1"
status: active                # or blocked, resolved, archived, superseded, abandoned
created_at: ""
updated_at: ""
created_by: ""
parent_capsule_id: ""         # the capsule that this one continues
related_checkpoint_id: ""
failing_invariant: ""         # the check whose failure began this
current_phase: ""
current_blocker: ""           # the main obstacle, in one line
active_hypotheses: []         # likeliest first
evidence_paths: []            # the brief says when one has changed since the checkpoint
recent_failures: []           # - {timestamp: ..., description: ..., artifact_path: ...}
attempted_remediations: []    # - {action: ..., outcome: ..., timestamp: ...}
next_actions: []              # in order, for someone starting cold
safety_constraints: []        # shown in the brief; only a handoff's scope is enforced
known_safe_boundaries: []     # what is safe to repeat
exclusions:
  reload_forbidden: []        # material not to load again
  retry_forbidden: []         # actions not to try again
handoff_notes: ""
