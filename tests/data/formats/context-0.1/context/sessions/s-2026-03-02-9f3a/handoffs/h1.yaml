handoff_id: h1
worker_scope:
  mutation_policy: read_only
  allowed_tools: [Read, Bash]
expires_at: "2026-03-02T09:00:00"
