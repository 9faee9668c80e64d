# The production profile: a required capsule, conduct, and checks after edits.
guard:
  require_capsule: true

conduct:
  enabled: true

# Add your formatter, linter and quick tests. None runs until you have run `cl trust`.
checks:
  - glob: ["**/*"]
    command: "! grep -nIE '^(<{7}|>{7}) ' {files} /dev/null"  # conflict markers
