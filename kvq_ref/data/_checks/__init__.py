"""What cells, names, labels and matrices must look like, whatever file they come from."""
