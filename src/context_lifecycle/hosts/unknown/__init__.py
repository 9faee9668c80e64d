"""A client that `cl` does not know, which runs the hooks that were installed for Claude Code."""
