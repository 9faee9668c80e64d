"""The hook process. It starts on every tool call, so its usual path imports very little."""
