"""Whole training runs: those that a user recorded, and those that the oracle drives."""
