"""Asking a model through `claude` or `codex`, in an empty folder, with no tools and no hooks."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from context_lifecycle.guard.safety.protection import SESSION_VARIABLES
from context_lifecycle.io.commands import run_limited
from context_lifecycle.memory.distill.keys import without_keys
from context_lifecycle.memory.distill.lanes import Lane, LaneDown
from context_lifecycle.memory.distill.proposals import BadReply
from context_lifecycle.memory.distill.request import INSTRUCTIONS
from context_lifecycle.secrets import redact
from context_lifecycle.text import one_line

_PROBE_SECONDS = 30.0
_LOGIN_STATUS = {"claude": ("auth", "status"), "codex": ("login", "status")}
_CODEX_FEATURES = """
    apps browser_use code_mode code_mode_only computer_use goals hooks image_generation multi_agent
    multi_agent_v2 plugins shell_tool sleep_tool tool_suggest unified_exec view_image
"""
_CODEX_SETTINGS = (
    *(f"features.{feature}=false" for feature in _CODEX_FEATURES.split()),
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


def _run(lane: Lane, folder: str, args: Sequence[str], stdin: str = "") -> tuple[str, str]:
    """The client's output, and what went wrong if it failed."""
    Path(folder, "in").write_text(stdin, "utf-8")
    unset = [word for name in sorted(SESSION_VARIABLES) for word in ("-u", name)]
    program = os.path.abspath(shutil.which(lane.name) or lane.name)
    command = shlex.join(["/usr/bin/env", *unset, program, *args])
    outcome = run_limited(f"{command} <in >out", folder, lane.seconds)
    last_words = outcome.output.strip().rpartition("\n")[2]  # Codex first repeats the prompt
    trouble = "" if outcome.passed else last_words or f"exit code {outcome.exit_code}."
    if outcome.exit_code is None:
        raise LaneDown(f"`{lane.name}` timed out after {lane.seconds:g} seconds.")
    return Path(folder, "out").read_text("utf-8", "replace"), trouble


def _failure(lane: Lane, trouble: str) -> LaneDown:
    return LaneDown(f"`{lane.name}` failed: {one_line(redact(without_keys(trouble)), 300)}")


def _output(lane: Lane, folder: str, args: Sequence[str], stdin: str = "") -> str:
    output, trouble = _run(lane, folder, args, stdin)
    if trouble:
        raise _failure(lane, trouble)
    return output


def is_logged_in(name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        return not _run(Lane(name=name, seconds=_PROBE_SECONDS), folder, _LOGIN_STATUS[name])[1]


def _claude(lane: Lane, folder: str, model: list[str], request: str) -> str:
    args = ["-p", "--tools", "", "--strict-mcp-config", "--safe-mode", "--no-session-persistence"]
    args += ["--output-format", "json", "--system-prompt", INSTRUCTIONS, *model]
    output, trouble = _run(lane, folder, args, request)
    if trouble and not output.startswith(("{", "[")):
        raise _failure(lane, trouble)
    printed = json.loads(output)
    result = printed[-1] if isinstance(printed, list) else printed  # a list, if set to be verbose
    if trouble or result.get("is_error"):
        raise _failure(lane, str(result.get("result") or trouble))
    return str(result["result"])


def _codex(lane: Lane, folder: str, model: list[str], request: str) -> str:
    models = json.loads(_output(lane, folder, ["debug", "models"]))["models"]
    catalogue = Path(folder, "models.json")
    catalogue.write_text(json.dumps({"models": [each | _TOOLLESS_MODEL for each in models]}))
    servers = json.loads(
        _output(lane, folder, ["-c", "features.plugins=false", "mcp", "list", "--json"])
    )
    stopped = ",".join(f"{json.dumps(server['name'])}={{enabled=false}}" for server in servers)
    settings = [*_CODEX_SETTINGS, f"mcp_servers={{{stopped}}}", f"model_catalog_json={catalogue}"]
    args = ["exec", "--sandbox", "read-only", "--ephemeral", "--skip-git-repo-check", *model]
    args += [word for setting in settings for word in ("-c", setting)]
    return _output(lane, folder, [*args, "-"], f"{INSTRUCTIONS}\n\n{request}")


def ask(lane: Lane, request: str) -> str:
    model = [f"--model={lane.model}"] if lane.model else []
    with tempfile.TemporaryDirectory() as folder:
        try:
            return {"claude": _claude, "codex": _codex}[lane.name](lane, folder, model, request)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise BadReply(f"`{lane.name}` printed something other than its JSON.") from None
