"""What `reproduce` takes from Hofmann and Hammer: their benchmarks and their figures."""
