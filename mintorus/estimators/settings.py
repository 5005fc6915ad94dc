"""Checks of the settings that several estimators share."""

import numpy as np

from mintorus.errors import InputError


def switch(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"`{name}` must be true or false, not {value!r}.")
    return bool(value)
