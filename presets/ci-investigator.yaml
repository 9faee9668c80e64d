# A read-only worker finds out why each failing CI result failed.
clp_version: "0.1"
share: deliberate
default_worker: ci-failure-investigator

loop:
  checkpoint_on_stop: true
  max_cycle_minutes: 30

workers:
  - id: ci-failure-investigator
    task: Find the cause of the CI failure, and record it with its evidence and a proposed fix.
    max_minutes: 20
    max_tool_calls: 50
    allowed_subagents: 0
    mutation_policy: read_only
    allowed_paths: [.context/, ci/, scripts/, src/, tests/]
    forbidden_paths: [.context/tmp/]

watchers:
  - id: ci-watcher
    watch_path: ci/results/
    trigger_on: failure
    dispatch_worker: ci-failure-investigator
