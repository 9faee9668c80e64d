"""Lessons: notes that must earn their place. Their standing comes from the ledger alone."""
