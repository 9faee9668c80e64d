"""ContextGuard's public names. The rules themselves are in `guard`."""

from context_lifecycle.lazy import exports

__getattr__, __all__ = exports(
    "context_lifecycle",
    {
        "guard.action": "Action Effect Program",
        "guard.facts": "Facts Holder RiskSettings StopFacts Subagent Usage",
        "guard.guard_settings": "GuardSettings",
        "guard.places": "Places",
        "guard.stop": "evaluate_stop",
        "guard.terms": "Limits Scope Terms",
        "guard.verdict": "Finding Verdict",
        "hooks.pre_tool_use": "evaluate_pre_tool_use",
    },
)
