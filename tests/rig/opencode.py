"""The real OpenCode (`$OPENCODE_BIN`) against a scripted model whose window is 200,000 tokens."""

import json
import os

from tests.rig.scripted import MAIN, SIDE, SUBAGENT, Rig


class OpenCodeRig(Rig):
    model = "scripted"

    def command(self, prompt, args):
        return [os.environ["OPENCODE_BIN"], "run", "--title", "Rig", *args, prompt]

    def set_up(self, home, url, model):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
            "models": {model: {"limit": {"context": 200_000, "output": 8_000}}},
        }
        settings = {
            "model": f"rig/{model}",
            "provider": {"rig": provider},
            "enabled_providers": ["rig"],
            "share": "disabled",
        }
        (home / "rig.json").write_text(json.dumps(settings))
        return {
            "OPENCODE_CONFIG": str(home / "rig.json"),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",  # it runs `npm install` in each config folder
        }

    def script_for(self, path, headers, request):
        if not request.get("tools"):
            return SIDE
        return SUBAGENT if "x-parent-session-id" in headers else MAIN
