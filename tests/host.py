"""A stand-in client: it fires the hooks that `cl init` installed, as real processes."""

import itertools
import json
import os
import shlex
import uuid
from typing import NamedTuple

SETTINGS = {"claude": ".claude/settings.local.json", "codex": ".codex/hooks.json"}


class Heard(NamedTuple):
    """A hook's answer. A call that was let through has no `reason`."""

    reason: str
    context: str
    to_user: str
    ends_turn: bool
    raw: dict

    @property
    def allowed(self):
        return not self.reason


class Host:
    def __init__(self, project, runtime="claude", host_id=None):
        self.project, self.runtime = project, runtime
        self.host_id = host_id or str(uuid.uuid4())
        self.transcript = project.home / f"{self.host_id}.jsonl"
        self.transcript.touch()
        self.env = {}
        project.compile_prices()
        self._hooks = json.loads((project.root / SETTINGS[runtime]).read_text())["hooks"]
        self._numbers = itertools.count()

    def argv(self, event):
        return shlex.split(self._hooks[event][-1]["hooks"][-1]["command"])

    def payload(self, event, **fields):
        common = {"session_id": self.host_id, "cwd": str(self.project.root)}
        return {"hook_event_name": event, "transcript_path": str(self.transcript)} | common | fields

    def send(self, event, stdin):
        result = self.project.run(*self.argv(event), stdin=stdin, env=self.env)
        raw = json.loads(result.stdout or "{}")
        specific = raw.get("hookSpecificOutput", {})
        assert specific.get("permissionDecision", "deny") == "deny"
        return Heard(
            specific.get("permissionDecisionReason") or raw.get("reason", ""),
            specific.get("additionalContext", ""),
            raw.get("systemMessage", ""),
            raw.get("continue") is False,
            raw,
        )

    def fire(self, event, **fields):
        return self.send(event, json.dumps(self.payload(event, **fields)))

    def begin(self, source="startup", *, is_running=False):
        """`is_running` names the test's own process as the client, so the session looks live."""
        if is_running:
            self.env["CLAUDE_PID"] = str(os.getpid())
        return self.fire("SessionStart", source=source)

    def call(self, tool, tool_input, **fields):
        """Ask whether a call may run. Nothing is executed."""
        self.last_call = {
            "tool_name": tool,
            "tool_input": tool_input,
            "tool_use_id": f"{self.host_id[:8]}-{next(self._numbers)}",
            **fields,
        }
        return self.fire("PreToolUse", **self.last_call)

    def finish(self, output="", *, failed=False):
        """Report the result of the last call."""
        if failed:
            return self.fire("PostToolUseFailure", **self.last_call, error=output)
        return self.fire("PostToolUse", **self.last_call, tool_response={"stdout": output})

    def bash(self, command, **fields):
        return self.call("Bash", {"command": command}, **fields)

    def read(self, name="README.md", **fields):
        return self.call("Read", {"file_path": str(self.project.root / name)}, **fields)

    def write(self, name, content="x\n", **fields):
        """Ask, and if allowed write the file and report it. Returns the last answer."""
        given = {"file_path": str(self.project.root / name), "content": content}
        heard = self.call("Write", given, **fields)
        if not heard.allowed:
            return heard
        self.project.write(name, content)
        after = self.finish()
        return after._replace(context="\n".join(filter(None, [heard.context, after.context])))

    def spawn(self, prompt="Read README.md and report its title.", **fields):
        return self.call("Agent", {"description": "helper", "prompt": prompt}, **fields)

    def stop(self, words="Stopping.", *, again=False):
        return self.fire("Stop", last_assistant_message=words, stop_hook_active=again)

    def end(self, reason="other"):
        return self.fire("SessionEnd", reason=reason)

    def respond(self, input_tokens, output_tokens=0, cached=0, model="claude-opus-5-5", **more):
        """Add one model response to the transcript, as Claude Code writes it."""
        usage = {
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "cache_read_input_tokens": cached,
            **more,
        }
        message = {"id": uuid.uuid4().hex, "model": model, "usage": usage}
        line = {"type": "assistant", "message": message}
        with self.transcript.open("a") as file:
            file.write(json.dumps(line) + "\n")
