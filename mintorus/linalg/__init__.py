"""Linear operators, the one regularised least squares, and the factorisations under it."""
