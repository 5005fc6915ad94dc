"""The linear system of a Newton step, reduced to the coefficients and a few global variables."""
