"""Checks of a user's settings. Each returns the value, or raises an error that names it."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeGuard

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS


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


def is_list(value: object) -> TypeGuard[Sequence[Any]]:
    """Whether a setting has one entry for each input, rather than one for all."""
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def whole(value: Any, name: str, least: int = 1) -> int:
    """The setting `name` as a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"`{name}` must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def switch(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"`{name}` must be true or false, not {value!r}.")
    return bool(value)
