"""Leases, checkpoints and shared memory for unattended coding agents."""

__version__ = "1.0.0"
