"""The constructions of the paper's sections 2, 3 and 6."""
