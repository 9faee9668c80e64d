"""One note: how it is read, written and judged to hold."""
