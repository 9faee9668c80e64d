# The minimal profile: leases and checkpoints only.
guard:
  dangerous_commands: false
  sensitive_files: false
  secrets: false
  internal_addresses: false

observations:
  enabled: false
