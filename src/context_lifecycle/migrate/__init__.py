"""Bringing a format 0.1 repository over."""
