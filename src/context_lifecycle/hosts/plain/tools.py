"""A host that `cl` does not know may name its tools as either of these clients does."""

from __future__ import annotations

from context_lifecycle.hosts.claude import tools as claude
from context_lifecycle.hosts.codex import tools as codex

TOOLS = {**codex.TOOLS, **claude.TOOLS}
