"""ContextGuard's public names. The rules themselves are in `guard`."""

from context_lifecycle.lazy import exports

__getattr__, __all__ = exports(
    "context_lifecycle.guard",
    {
        "action": "Action Effect Program",
        "facts": "Facts Holder RiskSettings StopFacts Subagent Usage",
        "guard_settings": "GuardSettings",
        "places": "Places",
        "pre_tool_use": "evaluate_pre_tool_use",
        "stop": "evaluate_stop",
        "terms": "Limits Scope Terms",
        "verdict": "Finding Verdict",
    },
)
