# Copy this to .context/config.yaml and run `cl check`. Every field is optional.
clp_version: "0.1"
repo: ""                      # this repository's name
default_worker: default       # its terms apply to any session that has no handoff

guard:
  mode: enforce               # observe: record what would be blocked, and block nothing
  require_capsule: false      # block work until the session has a capsule
  enforce_lease: true         # false turns off the time limits only
  unknown_commands: allow     # block: refuse programs whose effects are unknown
  dangerous_commands: true    # the four guards, which need no lease
  sensitive_files: true
  secrets: true
  internal_addresses: true
  allowed_hosts: []           # private hosts that may be fetched: names, globs or CIDR ranges
  not_sensitive: []           # paths that the sensitive-file guard leaves alone
  exempt: []                  # rule ids, as shown in brackets at the end of a block
  command_rules: []           # - {id: no-apply, command: terraform apply, level: high, message: Ask first.}
  path_rules: []              # - {id: frozen, path: [migrations/], access: write}

loop:
  checkpoint_on_stop: auto    # with unsaved work: true asks once, auto saves unasked, false does neither
  relaunch_command: ""        # shown by `cl session resume`; never run
  max_cycle_minutes: 0        # caps every lease; 0 is no cap
  brief_bytes: 4000           # 1000 to 10000
  # The keys of a run. A flag beats a worker's key, which beats these.
  gate: ""                    # a cycle that makes this fail is undone; runs after `cl trust`
  validation_command: ""      # must exit 0 for the task to count as done; runs after `cl trust`
  review: ""                  # a client that must approve the work, such as codex
  cycles: 1                   # start the agent again until it is done, at most this many times
  until: ""                   # such as "07:00" or 8h
  total_tokens: 0             # for the whole run; 0 is no limit
  total_usd: 0
  unpriced_tokens: 0          # takes the place of total_usd if the model has no price
  worktree: ""                # work in a private copy of this name, on the branch cl/NAME
  base: ""                    # start that branch here, not at HEAD
  worktree_setup: ""          # runs once in a new copy, after `cl trust`
  commit: false               # without a copy, commit each kept cycle in place
  idle_minutes: 0             # end a cycle that has been silent for this long; 0 is never
  max_wait: 6h                # how long a loop may wait for the API, in all
  notify: ""                  # runs at the end and before a long wait, after `cl trust`
  grace:                      # the seconds that a process may run on after its lease
  sandbox: false
  no_network: false           # true: commands in the sandbox get no network
  pass_env: []                # secret variables that the sandbox may have, after `cl trust`
  pass_path: []               # credential files that it may read, likewise
  runtime: ""                 # a night's client, and any that take over: claude,codex
  reserve:                    # the percentage of a subscription that a night leaves
  detach: false               # true: `cl night` returns once the agent has started
  client_args: {}             # such as {codex: [--model, NAME]}, after `cl trust`

workers:
  - id: default               # a subagent of this type runs under these terms too
    task: ""
    max_minutes: 0            # for minutes, calls, tokens and dollars, 0 is no limit
    max_tool_calls: 2000
    max_tokens: 0
    max_context_tokens: 0
    max_usd: 0                # dollars at the API's prices, such as 5 or $5
    allowed_subagents: 50     # for subagents, 0 is none and -1 is no limit
    max_subagents: -1         # the smaller of the two applies
    mutation_policy: write_allowed  # or read_only, or destructive_allowed
    allowed_paths: []         # folders or globs that it may write; empty is anywhere
    forbidden_paths: []       # no read, no write
    restrict_reads: false     # true: allowed_paths limits reads too
    allowed_tools: []         # whole tool names or globs; empty is any
    sandbox: false            # true: the kernel enforces the scope; needs `cl run`
    input_artifacts: []       # readable even under restrict_reads
    expected_output: ""
    completion_criteria: ""
    validation_command: ""    # must exit 0 for `cl checkpoint --done`; runs only after `cl trust`
    validation_timeout_seconds: 600
    escalation_condition: ""  # prose, for the brief
    escalation_required_after: ""  # such as 20m, or 3 failures
                              # a worker also takes the keys of a run, shown under `loop:`

daily:                        # all your sessions together, by local day; 0 is no cap
  usd: 0
  tokens: 0

prices: {}                    # my-model: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}, dollars a million tokens

snapshots: true               # false: keep nothing for `cl diff` and `cl undo`
share: deliberate             # Git gets only sessions that were started or checkpointed; or all

watchers: []                  # - {id: ci, watch_path: ci/results/, trigger_on: failure, dispatch_worker: default}

risk:                         # where each measured context_risk flag rises; 0 turns one off
  session_minutes: 720        # long_lived_session
  context_tokens: 400000      # long_lived_session
  live_subagents: 12          # high_parallelism
  total_subagents: 45         # subagent_heavy
  unsaved_calls: 200          # checkpoint_stale
  bytes_loaded: 5000000       # reload_scope_too_large
  block: []                   # the flags that block; the others warn once

checks: []                    # - {glob: ["**/*.py"], command: "ruff check {files}", timeout_seconds: 30, debounce_seconds: 30}

conduct:
  enabled: false
  protocol: ""                # replaces the built-in text; at most 1500 bytes
  max_files: 20               # warn when edits spread past this many files
  max_repeats: 3              # warn on this attempt at a call that keeps failing

observations:
  enabled: true               # keep tool output in the journal, and a running summary

memory:
  store: ""                   # a folder of notes; by default a private one under ~/.agents/memory/

distill:                      # which model proposes lessons, when you run `cl distill`
  lane: auto                  # or anthropic, openai, claude, codex
  model: ""                   # by default the lane's own
  timeout_seconds: 300

repos: []                     # other repositories that this anchor governs
include: []                   # other manifests, by name or path
