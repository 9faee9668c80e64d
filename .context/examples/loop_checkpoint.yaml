checkpoint_id: chk-date-parsing-1
schema_version: "0.1"
created_at: 2027-01-12T09:18:00Z
task: Find out why tests/test_dates.py fails in CI.
operator_summary: parse_date depends on the machine's time zone. Nothing is changed yet.
next_actions:
  - Make parse_date read a time with no offset as UTC
active_capsule_ids: [inv-date-parsing]
orchestrator_cycle_id: "1"
relaunch_metadata:
  relaunch_command: claude
