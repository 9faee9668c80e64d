"""A session's journal: the file, its events, and where the session stands."""
