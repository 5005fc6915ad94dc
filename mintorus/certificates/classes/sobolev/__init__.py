"""Optimal recovery on a Sobolev ball: its kernel, the data as vectors, and the bands."""
