"""Recorded payloads, sent to the hook inside this process."""

import json

from context_lifecycle.hook.main import respond
from tests.project import DATA

UNDER_COPILOT = {"COPILOT_CLI": "1", "COPILOT_PROJECT_DIR": "/repo"}


def recorded(host, name):
    payload = json.loads((DATA / host / f"{name}.json").read_text())
    return {"directory": "/repo"} | payload if host == "opencode" else payload


def fire(project, runtime, event, payload, *, env=None, anchor=None):
    """The hook's answer. `/repo` and `/home/user` in the payload stand for the project's own."""

    def moved(value):
        text = json.dumps(value).replace('"/repo', f'"{project.root}')
        return text.replace('"/home/user', f'"{project.home}')

    args = [event, "--runtime", runtime, *(["--anchor", anchor] if anchor else [])]
    with project.inside(json.loads(moved(env or {}))):
        reply = respond(args, payload if isinstance(payload, bytes) else moved(payload).encode())
    assert reply.exit_code == 0
    assert "bug in cl" not in reply.stdout + reply.stderr
    return json.loads(reply.stdout or "{}")


def refusal(runtime, answer):
    """Why a call is refused, if the answer says so in the one form that the host obeys."""
    if runtime == "gemini":
        return answer["reason"] if answer.get("decision") == "deny" else ""
    if runtime == "opencode":
        return answer.get("block", "")
    body = answer if runtime == "copilot" else answer.get("hookSpecificOutput", {})
    return body["permissionDecisionReason"] if body.get("permissionDecision") == "deny" else ""
