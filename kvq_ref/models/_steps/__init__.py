"""The steps of a `fit` that are the same for all rules and both spaces."""
