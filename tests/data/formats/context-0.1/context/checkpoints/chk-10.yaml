checkpoint_id: chk-10
schema_version: "0.1"
created_at: 2026-03-01T10:00:00Z
parent_checkpoint_id: chk-9
active_capsule_ids: [inv-20260301-rounding]
orchestrator_cycle_id: 10
relaunch_metadata:
  relaunch_command: claude
  relaunch_args: [""]
orchestrator:
  context_risk:
    long_lived_session: false
    disk_nearly_full: true
operator_summary: Narrowed it to line rounding
