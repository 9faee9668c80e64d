handoff_id: handoff-20260301-1000-fix
schema_version: "0.1"
created_at: 2026-03-01T10:00:00Z
source_checkpoint_id: chk-10
source_capsule_id: inv-20260301-rounding
input_capsule_id: inv-20260301-rounding
target_worker_id: investigator
task_description: Fix the rounding
validation_command: pytest -q
worker_scope:
  repo: billing
  allowed_paths:
    - src/
  forbidden_paths:
    - src/vendor/
    - ""
  allowed_tools: [""]
  allowed_subagents: 0
  mutation_policy: write_allowed
lease:
  max_minutes: 30
  max_tool_calls: 3  # kept small on purpose
  escalation_required_after: >
    two fixes that
    did not help
  max_subagents: 0
  expires_at: 2026-03-01T10:30:00Z
