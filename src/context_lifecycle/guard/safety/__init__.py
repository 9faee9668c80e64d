"""Scope, the four guards and self-protection."""
