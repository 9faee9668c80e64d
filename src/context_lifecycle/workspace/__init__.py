"""A run's working copy: a private clone, and the branch that it hands back."""
