"""Running many splits: in parallel, and in a folder from which a stopped run goes on."""
