# Watches a running system's reports, and sends a bounded worker after each broken invariant.
clp_version: "0.1"
share: deliberate
default_worker: investigation-worker

loop:
  checkpoint_on_stop: true
  max_cycle_minutes: 60

workers:
  - id: investigation-worker
    task: Find out which invariant broke and why, and restore it if the fix is small.
    max_minutes: 30
    max_tool_calls: 75
    allowed_subagents: 1
    mutation_policy: write_allowed
    allowed_paths: [.context/, .console/, src/, tests/]
    forbidden_paths: [.console/tmp/, .context/tmp/]

watchers:
  - id: invariant-watcher
    watch_path: .console/
    trigger_on: failure
    dispatch_worker: investigation-worker
