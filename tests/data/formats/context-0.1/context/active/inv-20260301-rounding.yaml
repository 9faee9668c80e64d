capsule_id: inv-20260301-rounding
schema_version: "0.1"
created_at: 2026-03-01T09:00:00Z
updated_at: 2026-03-01T10:00:00Z
created_by: investigator
parent_capsule_id: inv-20260220-totals
related_checkpoint_id: chk-10
status: active
current_blocker: Totals are a cent short
failing_invariant: test_invoice_total
active_hypotheses:
  - ""
next_actions:
  - Round each line before summing
exclusions:
  reload_forbidden:
  retry_forbidden:
    - Changing the decimal context
ticket: BILL-12  # a field of the team's own
