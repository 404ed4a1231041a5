"""The parts of a `fit` that belong to no one rule or space."""
