# Everyday work: no time limit, automatic checkpoints, and only runaway backstops.
clp_version: "0.1"
default_worker: default
share: deliberate # Git gets only the sessions that someone started or checkpointed

loop:
  checkpoint_on_stop: auto

workers:
  - id: default
    max_tool_calls: 2000
    allowed_subagents: 50
