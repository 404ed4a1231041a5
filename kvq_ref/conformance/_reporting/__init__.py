"""What a check found, and what may be the cause."""
