"""The kinds of subagent that Gemini CLI can start."""

from context_lifecycle.hosts.gemini.record import HOME

BUILT_IN = ("generalist", "codebase_investigator", "cli_help", "browser_agent")
FOLDERS = (".gemini/agents", f"{HOME}/agents")
