"""One question to Codex's model, with no tools and no hooks."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path

LOGIN_STATUS = ("login", "status")
VARIABLES = "CODEX_HOME CODEX_CA_CERTIFICATE CODEX_API_KEY CODEX_OSS_* AZURE_OPENAI_*"

_FEATURES = """
    apps browser_use code_mode code_mode_only computer_use goals hooks image_generation multi_agent
    multi_agent_v2 plugins shell_tool sleep_tool tool_suggest unified_exec view_image
"""
_SETTINGS = (
    *(f"features.{feature}=false" for feature in _FEATURES.split()),
    *("agents.enabled=false", "notify=[]", 'web_search="disabled"'),
    *("tools.experimental_request_user_input.enabled=false", "tools.update_plan.enabled=false"),
)
# Codex has no switch for the tools that its catalogue gives each model, so it gets one without.
_TOOLLESS_MODEL: dict[str, object] = {
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "tool_mode": None,
    "multi_agent_version": None,
}

Run = Callable[[Sequence[str], str], tuple[str, str]]  # arguments and input; output and trouble


def ask(run: Run, folder: str, model: str, instructions: str, request: str) -> tuple[str, str]:
    """The reply, or else what went wrong."""
    models, trouble = run(["debug", "models"], "")
    servers, later_trouble = run(["-c", "features.plugins=false", "mcp", "list", "--json"], "")
    if trouble or later_trouble:
        return "", trouble or later_trouble
    catalogue = Path(folder, "models.json")
    toolless = [each | _TOOLLESS_MODEL for each in json.loads(models)["models"]]
    catalogue.write_text(json.dumps({"models": toolless}))
    stopped = ",".join(f"{json.dumps(s['name'])}={{enabled=false}}" for s in json.loads(servers))
    settings = [*_SETTINGS, f"mcp_servers={{{stopped}}}", f"model_catalog_json={catalogue}"]
    args = ["exec", "--sandbox", "read-only", "--ephemeral", "--skip-git-repo-check"]
    args += [f"--model={model}"] if model else []
    args += [word for setting in settings for word in ("-c", setting)]
    return run([*args, "-"], f"{instructions}\n\n{request}")
