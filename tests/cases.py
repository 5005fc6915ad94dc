"""Data and independent answers that several test files share."""

import cvxpy as cp
import numpy as np

import mintorus as mt
from tests.benchmarks.common import scattered

__all__ = ["GENERAL", "SOLVERS", "abs_cos", "scattered"]

GENERAL = [
    name for name in ("ecos", "scs", "clarabel", "highs") if name.upper() in cp.installed_solvers()
]
SOLVERS = ["torus", *GENERAL]


def abs_cos(example):
    """The paper's Examples 3.1 and 3.2."""
    j = np.arange(128)
    x = -np.pi + 2 * np.pi * j / 128 if example == "3.1" else np.pi / 4 + np.pi * j / 256
    return mt.Samples(x, np.abs(np.cos(x)), period="2pi")
