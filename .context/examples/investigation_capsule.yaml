capsule_id: inv-date-parsing
schema_version: "0.1"
status: active
created_at: 2027-01-12T09:00:00Z
updated_at: 2027-01-12T09:18:00Z
created_by: ci-failure-investigator
related_checkpoint_id: chk-date-parsing-1
failing_invariant: tests/test_dates.py passes in every time zone
current_phase: cause found
active_hypotheses:
  - parse_date reads a time with no offset as local time, and CI runs in UTC
evidence_paths: [ci/results/junit.xml, src/dates.py]
attempted_remediations:
  - action: ran the test with TZ=UTC
    outcome: fails, as in CI
next_actions:
  - Make parse_date read a time with no offset as UTC
safety_constraints:
  - Stored dates must keep their present format
exclusions:
  retry_forbidden:
    - Setting TZ in the CI job, which only hides the fault
