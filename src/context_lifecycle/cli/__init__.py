"""The command line: one module per command. It owns printing and exit codes."""
