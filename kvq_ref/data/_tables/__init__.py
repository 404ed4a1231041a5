"""Free-form tables, in which the header, the names and the labels have to be found."""
