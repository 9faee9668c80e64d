"""The real Copilot CLI (`$COPILOT_BIN`) in its offline mode, which needs no account."""

import os
from pathlib import Path

from tests.rig.scripted import MAIN, SIDE, SUBAGENT, Rig

_SCRIPTS = {"conversation-subagent": SUBAGENT, "conversation-compaction": SIDE}


class CopilotRig(Rig):
    model = "scripted"

    def command(self, prompt, args):
        return [os.environ["COPILOT_BIN"], "--allow-all-tools", *args, "--prompt", prompt]

    def set_up(self, home, url, model):
        return {
            # It first unpacks 235 MB of itself, so all runs share one cache, beside the program.
            "XDG_CACHE_HOME": str(Path(os.environ["COPILOT_BIN"]).parent / ".cache"),
            "COPILOT_OFFLINE": "true",  # no login, telemetry, web tools or built-in MCP servers
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": model,
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "200000",
            "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS": "true",  # in place of trusting the folder
        }

    def script_for(self, path, headers, request):
        return _SCRIPTS.get(headers.get("X-Interaction-Type"), MAIN)
