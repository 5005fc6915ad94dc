"""Deep networks: a trigonometric polynomial at each node of a graph (section 4 of the paper)."""
