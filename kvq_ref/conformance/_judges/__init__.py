"""The verdict on one answer, from the literal formulas: no rule, space or sparsifier is used."""
