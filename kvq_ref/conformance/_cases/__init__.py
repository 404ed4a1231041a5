"""The inputs that a candidate is given, and how a failing one is made small."""
