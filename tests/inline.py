"""The hook's own entry point without a process for each event, for tests that send thousands."""

import json
import os
import uuid
from unittest import mock

from context_lifecycle.hook.main import respond


def make_anchor(folder, config="loop: {checkpoint_on_stop: auto}\n"):
    (folder / ".context").mkdir(parents=True)
    (folder / ".context/config.yaml").write_text(config)
    return str(folder.resolve())


def fire(paths, event, **fields):
    payload = json.dumps({"session_id": "host", "cwd": paths.anchor, **fields}).encode()
    with mock.patch.dict(os.environ, CL_ANCHOR=paths.anchor, CL_SESSION_ID=paths.session_id):
        answer = json.loads(respond([event, "--runtime", "claude"], payload).stdout or "{}")
    assert "bug in cl" not in json.dumps(answer)
    return answer


def denial(paths, tool, **given):
    """Why the call is blocked; empty if it may run."""
    call = {"tool_name": tool, "tool_input": given, "tool_use_id": uuid.uuid4().hex}
    answer = fire(paths, "pre_tool_use", **call).get("hookSpecificOutput", {})
    return answer.get("permissionDecisionReason", "")
