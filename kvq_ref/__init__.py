"""The reference implementation of kernelised vector quantisation."""
