checkpoint_id: chk-9
schema_version: "0.1"
created_at: "2026-03-01T09:00:00Z"
parent_checkpoint_id: ""
operator_summary: Began triage
