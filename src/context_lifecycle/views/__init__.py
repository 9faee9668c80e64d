"""What people see of a session: its timeline, its status and its report. Nothing here writes."""
