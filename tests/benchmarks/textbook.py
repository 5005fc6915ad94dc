"""R_N as a textbook would state it: dense matrices, and nothing from this package."""

import itertools

import cvxpy as cp
import numpy as np


def regularized(angles, y, degree, named_values=False):
    """With `named_values`, each block's values are a variable, so its matrix is stored once."""
    q = angles.shape[1]
    lattice = itertools.product(range(1 - degree, degree), repeat=q)
    k = np.array([mode for mode in lattice if np.dot(mode, mode) < degree**2 and mode > (0,) * q])
    axis = 2 * np.pi * np.arange(3 * degree) / (3 * degree)
    phases = np.array(list(itertools.product(axis, repeat=q))) @ k.T
    constant, c, heights = cp.Variable(), cp.Variable(2 * len(k)), cp.Variable(q + 1)
    blocks = [constant + np.hstack([np.cos(angles @ k.T), np.sin(angles @ k.T)]) @ c - y]
    blocks += [np.hstack([-np.sin(phases) * k_j, np.cos(phases) * k_j]) @ c for k_j in k.T]
    constraints = []
    for block, height in zip(blocks, heights, strict=True):
        values = cp.Variable(block.size) if named_values else block
        constraints += [values <= height, -values <= height] + [values == block] * named_values
    return cp.Problem(cp.Minimize(heights[0] + cp.sum(heights[1:]) / degree), constraints)
