"""A session from its opening to its end: checkpoints, the brief, resuming, handing off, pruning."""
