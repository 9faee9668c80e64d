"""ContextGuard: pure decisions. Nothing here reads a clock, a file or the environment."""

from context_lifecycle.lazy import exports

__getattr__, __all__ = exports(
    __name__,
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
