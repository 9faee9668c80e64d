status: active
lineage_id: export
session_id: s-2026-03-02-9f3a
captured_at: "2026-03-02T08:00:00Z"
