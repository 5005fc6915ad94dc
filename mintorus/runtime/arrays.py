"""Array types, and a few operations on arrays that NumPy lacks."""

import math
from statistics import NormalDist
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mintorus.errors import InputError

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Ints = NDArray[np.integer[Any]]
Array = TypeVar("Array", bound=np.ndarray)

TAU = 2 * math.pi
EPS = float(np.finfo(float).eps)
BLOCK = 2**13  # numbers that stay in cache through several operations


def as_floats(values: object, name: str) -> Floats:
    """`values` as real numbers. Masked entries become NaN."""
    try:
        if np.iscomplexobj(values):  # type: ignore[arg-type]
            raise TypeError("they are complex")
        if np.ma.isMaskedArray(values):
            return np.ma.array(values, dtype=float).filled(np.nan)
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers in a regular array: {error}.") from None


def remainder(x: Floats, period: float) -> Floats:
    """x mod `period`, as a new array. Only the result is rounded, however large x is."""
    low, high = (x.min(), x.max()) if x.size else (0, 0)
    if low >= 0 and high < period:
        return x.astype(float)
    if x.size < BLOCK or x.ndim != 1 or not max(-low, high) < 2**26 * period:
        return np.mod(x, period)
    # np.mod takes as long as a fast transform. The period's two halves have so few bits that their
    # products with a count of turns are exact (Cody and Waite).
    head = period - period % math.ldexp(1, math.frexp(period)[1] - 26)
    reduced = np.empty(len(x))
    for start in range(0, len(x), BLOCK):
        part = x[start : start + BLOCK]
        turns = np.trunc(part / period)
        part = part - turns * head - turns * (period - head)
        reduced[start : start + BLOCK] = part + period * (part < 0)
    return reduced


def group_rows(rows: np.ndarray, order: Ints) -> tuple[Ints, Ints]:
    """One row of each set of equal ones, and each row's set, given an `order` that sorts them."""
    ranked = rows[order]
    starts = np.ones(len(rows), bool)
    (ranked[1:] != ranked[:-1]).any(axis=1, out=starts[1:])
    place = np.empty(len(rows), int)
    place[order] = starts.cumsum() - 1
    return order[starts], place


def row_squares(matrix: Floats) -> Floats:
    """The squared length of each row."""
    return np.einsum("ij,ij->i", matrix, matrix)


def robust_deviation(errors: Floats, share: float = 0.5) -> float:
    """The standard deviation of normal errors of which the same `share` are as small as these."""
    return float(np.quantile(np.abs(errors), share)) / NormalDist().inv_cdf((1 + share) / 2)


def frozen(array: Array) -> Array:
    """A read-only copy."""
    copy = array.copy()
    copy.flags.writeable = False
    return copy
