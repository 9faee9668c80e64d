"""The kinds of subagent that Copilot CLI can start."""

from context_lifecycle.hosts.copilot.record import HOME

BUILT_IN = ("general-purpose", "explore", "task", "research", "code-review", "security-review")
FOLDERS = (".github/agents", f"{HOME}/agents")
