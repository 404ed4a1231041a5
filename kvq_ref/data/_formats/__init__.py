"""Formats with a fixed form, in which the place of each number is known."""
