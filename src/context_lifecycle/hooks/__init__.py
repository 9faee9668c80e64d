"""ContextGuard's public names. The rules themselves are in `guard`."""

from context_lifecycle.importing import exports

__getattr__, __all__ = exports(
    "context_lifecycle",
    {
        "guard.action": "Action Effect Program",
        "guard.facts": "Facts GuardSettings Holder Limits Places RiskSettings Scope StopFacts "
        "Subagent Terms Usage",
        "guard.wrap_up": "evaluate_stop",
        "guard.verdict": "Finding Verdict",
        "hooks.pre_tool_use": "evaluate_pre_tool_use",
    },
)
