"""The documents that people and agents write, as Pydantic models."""

from context_lifecycle.importing import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "capsule": "InvestigationCapsule",
        "checkpoint": "ContextRisk LoopCheckpoint Orchestrator",
        "config": "CLConfig GuardConfig",
        "loop": "LoopConfig",
        "handoff": "Lease WorkerHandoff WorkerScope",
    },
)
