handoff_id: handoff-20260301-0900-triage
created_at: 2026-03-01T09:00:00Z
task_description: Triage
lease: {max_tool_calls: 500, approved_by: on-call}  # from the pager
