"""Sessions on disk: their layout, journal, policy, checkpoints and brief."""
