"""Strict JSON, which has no NumPy types, NaN or infinity."""

import json
import math
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent, allow_nan=False)


def plain(value: Any) -> Any:
    """The value in the types of JSON, with None for a number that is not finite."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind in "biuf" and np.isfinite(value).all()
        return value.tolist() if finite else plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return value


class ReadOnlyDict(dict[str, Any]):
    """A dict that cannot be changed. Unlike a MappingProxyType, it goes through json and pickle."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("This record cannot be changed. Make a dict of it first.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return ReadOnlyDict, (dict(self),)


def read_only(record: Mapping[str, Any]) -> ReadOnlyDict:
    """A copy of `record` in which no mapping can be changed."""
    return ReadOnlyDict(
        {key: read_only(v) if isinstance(v, Mapping) else v for key, v in record.items()}
    )
