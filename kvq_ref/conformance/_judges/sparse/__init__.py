"""The judges of the sparsifiers."""
