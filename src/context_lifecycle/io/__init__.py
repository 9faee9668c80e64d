"""Files, locks, YAML, Git and processes. Platform differences stay in this package."""
