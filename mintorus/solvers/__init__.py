"""The choice of solver, the route through CVXPY, the structured methods, and verification."""
