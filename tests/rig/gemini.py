"""The real Gemini CLI (`$GEMINI_BIN`), which needs `node`, against a scripted Gemini API."""

import json
import os
import shutil

from tests.rig.scripted import MAIN, SIDE, SUBAGENT, Call, Rig, new_id

# From the 30th response on, the client asks a model whether it is looping, and retries until JSON.
_NO_LOOP = json.dumps({"unproductive_state_analysis": "", "unproductive_state_confidence": 0})
_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "telemetry": {"enabled": False},
}


def complete_task(response):
    """A subagent's last step: plain text does not end one."""
    return Call("complete_task", {"result": {"response": response}})


class GeminiRig(Rig):
    model = "gemini-2.5-pro"

    def command(self, prompt, args):
        return [os.environ["GEMINI_BIN"], "--approval-mode", "yolo", *args, "--prompt", prompt]

    def set_up(self, home, url, model):
        settings = home / ".gemini/settings.json"
        settings.parent.mkdir(exist_ok=True)
        seeded = json.loads(settings.read_text()) if settings.exists() else {}
        settings.write_text(json.dumps(_SETTINGS | seeded))
        return {
            "PATH": f"{os.path.dirname(shutil.which('node'))}:{os.defpath}",
            "GEMINI_API_KEY": "dummy",
            "GEMINI_MODEL": model,
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_CLI_NO_RELAUNCH": "true",  # one process instead of two
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def script_for(self, path, headers, request):
        if ":streamGenerateContent" not in path:
            return SIDE
        tools = (
            d for tool in request.get("tools", ()) for d in tool.get("functionDeclarations", ())
        )
        return SUBAGENT if any(tool["name"] == "complete_task" for tool in tools) else MAIN

    def filler(self, script, request):
        if script == SIDE:
            is_about_loops = "responseJsonSchema" in request.get("generationConfig", ())
            return _NO_LOOP if is_about_loops else "<state_snapshot>So far.</state_snapshot>"
        return complete_task("ok") if script == SUBAGENT else "ok"

    def heard(self, request):
        return [content["parts"] for content in request["contents"] if content["role"] == "user"]

    def respond(self, reply, path, request):
        if ":countTokens" in path:
            return json.dumps({"totalTokens": 100}), "application/json"
        if isinstance(reply.content, str):
            parts = [{"text": reply.content}]
        else:
            calls = ({"id": new_id("call"), "name": n, "args": given} for n, given in reply.calls)
            parts = [{"functionCall": call} for call in calls]
        response = {
            "responseId": new_id("resp"),
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": reply.input_tokens,
                "cachedContentTokenCount": reply.cached_tokens,
                "candidatesTokenCount": reply.output_tokens,
                "totalTokenCount": reply.input_tokens + reply.output_tokens,
            },
        }
        if ":streamGenerateContent" in path:
            return f"data: {json.dumps(response)}\n\n", "text/event-stream"
        return json.dumps(response), "application/json"
