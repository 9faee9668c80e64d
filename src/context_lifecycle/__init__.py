"""Leases, checkpoints and shared memory for unattended coding agents."""

from context_lifecycle.importing import exports

__version__ = "1.0.0"
__getattr__, __all__ = exports(
    __name__, {"lifecycle.context": "HydratedContext capture hydrate peek"}
)
