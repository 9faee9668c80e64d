# Sits with a long audit: one worker investigates each failed gate, another applies the fix.
clp_version: "0.1"
share: deliberate
default_worker: gate-investigation-worker

loop:
  checkpoint_on_stop: true
  max_cycle_minutes: 60

workers:
  - id: gate-investigation-worker
    task: Find out why the audit gate failed, and record the cause and the smallest fix.
    max_minutes: 30
    max_tool_calls: 75
    allowed_subagents: 1
    mutation_policy: write_allowed
    allowed_paths: [.context/, .console/, src/, tests/]
    forbidden_paths: [.console/tmp/, .context/tmp/]
  - id: remediation-worker
    task: Apply the fix that the investigation recorded, and check that the gate passes.
    max_minutes: 20
    max_tool_calls: 50
    allowed_subagents: 0
    mutation_policy: write_allowed
    allowed_paths: [.context/, .console/, src/]
    forbidden_paths: [.console/tmp/, .context/tmp/]

watchers:
  - id: gate-watcher
    watch_path: .console/
    trigger_on: gate_failure
    dispatch_worker: gate-investigation-worker
