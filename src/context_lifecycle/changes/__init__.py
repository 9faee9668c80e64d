"""What changed on disk, and who changed it."""
