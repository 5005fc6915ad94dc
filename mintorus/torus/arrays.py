"""Array types, and the checks that turn a user's numbers into them."""

import math
from numbers import Real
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


def ratio(value: object, name: str) -> float:
    """The setting `name`, which weighs one term against another."""
    if not EPS <= (number := positive(value, name)) <= 1 / EPS:
        raise InputError(f"`{name}={value}` is so far from 1 that one term is lost in rounding.")
    return number


def positive(value: object, name: str, *, or_zero: bool = False) -> float:
    """The setting `name` as a finite number above zero."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 or (or_zero and number == 0)):
            return number
    kind = "zero or a positive number" if or_zero else "a positive number"
    raise InputError(f"`{name}` must be {kind}, not {value!r}.")


def is_list(value: object) -> bool:
    """Whether a setting has one entry for each input, rather than one for all."""
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def frozen(array: Array) -> Array:
    """A read-only copy."""
    copy = array.copy()
    copy.flags.writeable = False
    return copy
