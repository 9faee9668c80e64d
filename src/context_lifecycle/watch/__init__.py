"""Watchers: from a new result file to a handoff."""
