"""What is done with sessions: opening, briefing, renewing, completing, tracing and pruning."""
