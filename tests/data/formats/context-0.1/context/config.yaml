# Billing service
clp_version: "0.1"
repo: billing

guard:
  require_capsule: false
  enforce_lease: true
  capsule_path: ".context/active/"
  checkpoint_path: ".context/checkpoints/"
  handoff_path: ".context/handoffs/"

loop:
  checkpoint_on_stop: true
  max_cycle_minutes: 60  # one shift

workers:
  - id: investigator
    task: Find the cause.
    owner:
      - payments
      - platform
    max_minutes: 30
    max_tool_calls: 75
    allowed_subagents: 1
    mutation_policy: write_allowed
    allowed_paths:
      - src/

injection:
  enabled: false
