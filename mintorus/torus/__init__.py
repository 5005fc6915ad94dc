"""Domains, samples, frequency sets, transforms and polynomials. Nothing here knows CVXPY."""
