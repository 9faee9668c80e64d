"""What each program does to its operands."""
