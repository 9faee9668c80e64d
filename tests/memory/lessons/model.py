"""A scripted model on loopback, in the format of whichever SDK or client asks."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.memory.lessons.desk import MIGRATE
from tests.rig import claude, codex

KEY = "gateway-7c1e-dummy"


class Reply(NamedTuple):
    text: str = ""
    status: int = 200
    is_cut_off: bool = False
    is_raw: bool = False  # `text` is the whole body
    stalls: bool = False


def proposal(source, **changes):
    return {
        "text": MIGRATE,
        "source": source,
        "evidence": ["src/app.py"],
        "when": "the schema has changed",
        "not_when": "only unit tests run",
        "benefit": "spares a failed run",
        "triggers": ["integration tests"],
        "role": "testing",
    } | changes


def proposing(*lessons, notes=()):
    return Reply(json.dumps({"lessons": lessons, "notes": notes}))


class ScriptedModel(ThreadingHTTPServer):
    """Each request takes the next of `replies`, and the last of them repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.requests = [proposing()], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()

    def serve_api(self, desk, lane):
        suffix = "/v1" if lane == "openai" else ""
        desk.setenv(
            **{f"{lane.upper()}_API_KEY": KEY, f"{lane.upper()}_BASE_URL": self.url + suffix}
        )

    def serve_client(self, desk, name, program):
        """Put the real client on PATH, logged in with a dummy key."""
        folder = desk.project.home / "bin"
        folder.mkdir(exist_ok=True)
        (folder / name).symlink_to(program)
        desk.setenv(PATH=f"{folder}:{desk.project.env['PATH']}")
        if name == "claude":
            desk.setenv(CLAUDE_CODE_OAUTH_TOKEN="dummy", ANTHROPIC_BASE_URL=self.url)
            desk.setenv(CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1, CLAUDE_CODE_MAX_RETRIES=0)
            return
        home = desk.project.home / ".codex"
        home.mkdir(exist_ok=True)
        (home / "auth.json").write_text('{"OPENAI_API_KEY": "dummy"}')
        (home / "config.toml").write_text(
            'model_provider = "rig"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n"
            f'[model_providers.rig]\nname = "rig"\nbase_url = "{self.url}/v1"\n'
            "request_max_retries = 0\nstream_max_retries = 0\n"
            f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{home}/server-started"]\n'
        )


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        replies = self.server.replies
        reply = replies.pop(0) if replies[1:] else replies[0]
        self.server.requests.append(body)
        if reply.stalls:
            self.server.closing.wait(60)
        streams = body.get("stream") and reply.status == 200
        with contextlib.suppress(ConnectionError):
            self.send_response(reply.status)
            self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
            self.end_headers()
            self.wfile.write(self._body(reply, body).encode())

    def _body(self, reply, request):
        if reply.is_raw:
            return reply.text
        if reply.status != 200:
            return json.dumps({"type": "error", "error": {"type": "error", "message": reply.text}})
        if "/responses" in self.path:
            return codex._sse(reply.text).decode()
        if request.get("stream"):
            events = claude._events(reply.text, request["model"])
            return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        if "/chat/" in self.path:
            message = {"role": "assistant", "content": reply.text}
            reason = "length" if reply.is_cut_off else "stop"
            return json.dumps({"choices": [{"message": message, "finish_reason": reason}]})
        reason = "max_tokens" if reply.is_cut_off else "end_turn"
        return json.dumps(
            {"content": [{"type": "text", "text": reply.text}], "stop_reason": reason}
        )

    def log_message(self, *_):
        pass
