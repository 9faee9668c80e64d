handoff_id: handoff-date-parsing
schema_version: "0.1"
source_checkpoint_id: chk-date-parsing-1
source_capsule_id: inv-date-parsing
input_capsule_id: inv-date-parsing
task_description: Make parse_date read a time with no offset as UTC.
expected_output: A change to src/dates.py, with a test.
completion_criteria: tests/test_dates.py passes with TZ=UTC and TZ=Asia/Tokyo.
validation_command: TZ=Asia/Tokyo pytest tests/test_dates.py
escalation_condition: The fix would change how dates are stored.
worker_scope:
  allowed_paths: [src/dates.py, tests/]
  forbidden_paths: [migrations/]
  allowed_subagents: 0
lease:
  max_minutes: 20
  max_tool_calls: 50
  starts_on_first_use: true
  escalation_required_after: 3 failures
