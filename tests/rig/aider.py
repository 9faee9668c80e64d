"""A scripted Chat Completions server on loopback, for the real Aider (``$AIDER_BIN``)."""

from __future__ import annotations

import contextlib
import json
import threading
from collections.abc import Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@contextlib.contextmanager
def scripted_model(replies: Sequence[str]) -> Iterator[tuple[dict[str, str], list[str]]]:
    """Yield the variables that point Aider at it, and the text of each request as it comes."""
    script, heard = iter(replies), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            heard.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            message = {"role": "assistant", "content": next(script, "ok")}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
            body = {"id": "1", "object": "chat.completion", "choices": [choice], "usage": usage}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, format: str, *args: Any) -> None:
            """Stay quiet."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        variables = {
            "OPENAI_API_BASE": f"http://127.0.0.1:{server.server_port}/v1",
            "OPENAI_API_KEY": "dummy",
            "AIDER_MODEL": "openai/gpt-4o",
            "AIDER_EDIT_FORMAT": "whole",
            "AIDER_MAP_TOKENS": "0",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            **dict.fromkeys(("AIDER_STREAM", "AIDER_ANALYTICS", "AIDER_CHECK_UPDATE"), "false"),
            **dict.fromkeys(("AIDER_SHOW_RELEASE_NOTES", "AIDER_SHOW_MODEL_WARNINGS"), "false"),
        }
        try:
            yield variables, heard
        finally:
            server.shutdown()
