"""Results for people to read: tables and sentences, as text, CSV and LaTeX."""
