"""Sessions on disk: their layout, journal, policy and documents."""
