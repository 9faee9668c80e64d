"""A scripted model on loopback, and a real client run against it in an environment of its own.

Each request consumes one step: a text, a Call, a list of calls (a parallel batch), a Reply that
also sets the token usage, or a Failure. The main agent, its subagents and the client's own
requests (such as compaction) each have a script.
"""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

MAIN, SUBAGENT, SIDE = "main", "subagent", "side"


class Call(NamedTuple):
    name: str
    arguments: dict


@dataclass(frozen=True)
class Reply:
    content: object
    input_tokens: int = 100  # the cached ones among them
    output_tokens: int = 10
    cached_tokens: int = 0

    @property
    def calls(self):
        return [self.content] if isinstance(self.content, Call) else self.content


@dataclass(frozen=True)
class Failure:
    """An HTTP error in place of a response. Each retry consumes a step."""

    status: int = 429
    message: str = "Rate limit reached."
    fields: tuple = ()  # further items of the body's `error`


@dataclass(frozen=True)
class Run:
    exit_code: int
    stdout: str
    stderr: str
    requests: dict  # each script's request bodies, in order
    heard: dict  # for each script, every distinct text that reached the model


def new_id(kind):
    return f"{kind}_{uuid.uuid4().hex[:12]}"


def texts_in(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str):
        yield value


class Rig:
    """One client. A subclass gives its command line and its variables, and sorts its requests.

    The API is OpenAI's Chat Completions, unless it overrides `filler`, `respond` and `heard`.
    """

    def filler(self, script, request):
        """The step for a script that has run out."""
        return "The work so far." if script == SIDE else "ok"

    def heard(self, request):
        return [
            message["content"] for message in request["messages"] if message["role"] != "assistant"
        ]

    def respond(self, reply, path, request):
        """The body of a response, and its type."""
        if isinstance(reply.content, str):
            delta, finish = {"content": reply.content}, "stop"
        else:
            functions = (
                {"name": c.name, "arguments": json.dumps(c.arguments)} for c in reply.calls
            )
            calls = [
                {"index": n, "id": new_id("call"), "type": "function", "function": function}
                for n, function in enumerate(functions)
            ]
            delta, finish = {"tool_calls": calls}, "tool_calls"
        usage = {
            "prompt_tokens": reply.input_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        }
        head = {"id": new_id("resp"), "object": "chat.completion.chunk", "model": request["model"]}
        chunks = [
            head | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            head
            | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
        ]
        events = (*map(json.dumps, chunks), "[DONE]")
        return "".join(f"data: {data}\n\n" for data in events), "text/event-stream"

    def run(
        self,
        repo,
        steps,
        *,
        home,
        subagent_steps=(),
        side_steps=(),
        prompt="Do the task.",
        model=None,
        args=(),
        env=None,
        wrap=(),
        command=None,
        timeout=240,
    ):
        """Run the client once, headless. Raises TimeoutExpired, having killed it.

        `wrap` goes before the client, as in `[CL, "run", "--"]`; `command` replaces it all.
        A variable that `env` maps to None is left out.
        """
        scripts = {MAIN: iter(steps), SUBAGENT: iter(subagent_steps), SIDE: iter(side_steps)}
        with tempfile.TemporaryDirectory() as scratch, _serving(self, scripts) as server:
            url, model = f"http://127.0.0.1:{server.server_port}", model or self.model
            variables = {"PATH": os.defpath, "HOME": str(home), "TMPDIR": scratch}
            variables |= self.set_up(Path(home), url, model) | (env or {})
            out, err = Path(scratch, "stdout"), Path(scratch, "stderr")
            with out.open("w") as stdout, err.open("w") as stderr:
                client = subprocess.Popen(
                    command or [*wrap, *self.command(prompt, args)],
                    cwd=repo,
                    env={name: value for name, value in variables.items() if value is not None},
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            try:
                client.wait(timeout)
            finally:
                if client.poll() is None:
                    os.killpg(client.pid, signal.SIGKILL)
                    client.wait()
            heard = {
                script: "\n".join(dict.fromkeys(texts_in([*map(self.heard, requests)])))
                for script, requests in server.requests.items()
            }
            return Run(client.returncode, out.read_text(), err.read_text(), server.requests, heard)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        rig, script = self.server.rig, self.server.rig.script_for(self.path, self.headers, request)
        self.server.requests[script].append(request)
        step = next(self.server.scripts[script], None) or rig.filler(script, request)
        if isinstance(step, Failure):
            error = {"code": step.status, "message": step.message, **dict(step.fields)}
            self._send(step.status, json.dumps({"error": error}), "application/json")
        else:
            reply = step if isinstance(step, Reply) else Reply(step)
            self._send(200, *rig.respond(reply, self.path, request))

    def _send(self, status, body, kind):
        with contextlib.suppress(ConnectionError):  # the client may have been killed
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Retry-After-Ms", "10")
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, format, *args):
        """Stay quiet."""


@contextlib.contextmanager
def _serving(rig, scripts):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.rig, server.scripts = rig, scripts
        server.requests = {script: [] for script in scripts}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
