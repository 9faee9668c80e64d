"""From finished sessions to sealed days to proposed lessons."""
