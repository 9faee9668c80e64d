"""Changing a store, and connecting it to agents and to other machines."""
