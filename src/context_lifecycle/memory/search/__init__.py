"""Finding notes: a cache of their words, and the rankings."""
