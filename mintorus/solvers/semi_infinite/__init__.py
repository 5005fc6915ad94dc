"""Constraints at every point of a region."""
