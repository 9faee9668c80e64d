"""A host that follows format 0.1: exit 0 allows, and exit 2 blocks."""
