"""A plain host that names a transcript keeps it in Claude Code's format."""

from context_lifecycle.hosts.claude.usage import read_usage, subagent_transcripts

__all__ = ["DEFAULT_MODELS", "read_usage", "subagent_transcripts"]

DEFAULT_MODELS = ()
