"""Notes that outlive a piece of work: plain Markdown, with a search index that is only a cache."""
