"""What an experiment found: its rows, and their stored form."""
