"""Command text to effects. Nothing here runs a command."""
