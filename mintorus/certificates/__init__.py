"""Proofs of how wrong a model can be, from the samples and what is assumed about the function."""
