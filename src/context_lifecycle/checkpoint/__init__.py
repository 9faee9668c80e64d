"""Saving work and taking it up again: checkpoints, capsules, validation and the brief."""
