"""The splitting method, for more coefficients than can be factorised."""
