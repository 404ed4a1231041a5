"""The work on one split: draw it, correct its blocks, train, approximate and test."""
