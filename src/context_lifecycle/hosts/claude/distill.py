"""One question to Claude Code's model, with no tools and no hooks."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence

LOGIN_STATUS = ("auth", "status")
# What chooses its provider, account and model.
VARIABLES = """
    CLAUDE_CONFIG_DIR CLAUDE_CODE_USE_* CLAUDE_CODE_SKIP_*_AUTH CLAUDE_CODE_CLIENT_* AWS_* AZURE_*
    CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_CERT_STORE CLAUDE_CODE_DISABLE_* CLOUD_ML_REGION
    VERTEX_REGION_* GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_PROJECT GCLOUD_PROJECT
"""

Run = Callable[[Sequence[str], str], tuple[str, str]]  # arguments and input; output and trouble


def ask(run: Run, folder: str, model: str, instructions: str, request: str) -> tuple[str, str]:
    """The reply, or else what went wrong."""
    args = ["-p", "--tools", "", "--strict-mcp-config", "--safe-mode", "--no-session-persistence"]
    args += ["--output-format", "json", "--system-prompt", instructions]
    output, trouble = run([*args, *([f"--model={model}"] if model else [])], request)
    if trouble and not output.startswith(("{", "[")):
        return "", trouble
    printed = json.loads(output)
    result = printed[-1] if isinstance(printed, list) else printed  # a list, if set to be verbose
    if trouble or result.get("is_error"):
        return "", str(result.get("result") or trouble or "it reported an error.")
    return str(result["result"]), ""
