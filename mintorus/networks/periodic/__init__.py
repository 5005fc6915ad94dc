"""Shallow networks with a periodic activation, made from polynomials (the paper's section 2.2)."""
