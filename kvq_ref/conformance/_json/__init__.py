"""Cases and answers as JSON files, for implementations in other languages."""
