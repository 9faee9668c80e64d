"""Roles: which kind of worker a task needs, and what that kind has learnt."""
