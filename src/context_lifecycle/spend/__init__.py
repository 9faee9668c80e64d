"""What was used, in tokens and in dollars: by each session, and by all of them in a day."""
