"""The estimators: each is stated once, as a CVXPY problem, and knows no solver."""
