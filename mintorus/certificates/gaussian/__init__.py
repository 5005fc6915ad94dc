"""Bands under independent Gaussian noise, which hold with a stated probability."""
