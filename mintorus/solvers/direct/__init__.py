"""Methods that need one factorisation: least squares, and a sum of two 2-norms."""
