"""From the bytes of a file to rows of cells, or to named arrays."""
