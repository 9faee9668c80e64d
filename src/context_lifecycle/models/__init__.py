"""The documents that people and agents write, as Pydantic models."""
