# Limits the session in whose folder it lies: .context/sessions/<session id>/handoffs/.
# Of several, the newest applies. `cl session start` and `cl handoff issue` write these for you.
handoff_id: ""
schema_version: "0.1"
created_at: ""                # ISO 8601; if empty, the file's time
source_checkpoint_id: ""      # the checkpoint that it was issued from
source_capsule_id: ""
input_capsule_id: ""
target_worker_id: ""
task_description: ""          # one sentence; it opens the brief
input_artifacts: []           # files to start from; readable even under restrict_reads
expected_output: ""
completion_criteria: ""
validation_command: ""        # must exit 0 for `cl checkpoint --done`; runs only after `cl trust`
validation_timeout_seconds: 600
escalation_condition: ""      # when to hand back unfinished

worker_scope:
  repo: ""                    # in a manifest, the repository that relative paths start from
  allowed_paths: []           # folders or globs that it may write; empty is anywhere
  forbidden_paths: []         # no read, no write; beats allowed_paths
  restrict_reads: false       # true: allowed_paths limits reads too
  allowed_tools: []           # whole tool names or globs; empty is any
  allowed_subagents: 0        # 0 is none and -1 is no limit
  mutation_policy: write_allowed  # or read_only, or destructive_allowed
  sandbox: false              # true: the kernel enforces this scope; needs `cl run`
  no_network: false           # true: commands in the sandbox get no network
  pass_env: []                # secret variables that the sandbox may have, after `cl trust`
  pass_path: []               # credential files that it may read, likewise

lease:
  max_minutes: 30             # for minutes, calls, tokens and dollars, 0 is no limit
  max_tool_calls: 50
  max_tokens: 0
  max_context_tokens: 0
  max_usd: 0
  max_subagents: 0            # the smaller of this and allowed_subagents applies
  expires_at: ""              # if empty, created_at plus max_minutes
  starts_on_first_use: false  # true: the minutes run from the first call
  escalation_required_after: ""  # such as 20m, or 3 failures
