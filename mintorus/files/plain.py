"""Strict JSON, which has no NumPy types, NaN or infinity."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def to_json(value: Any, indent: int | None = None) -> str:
    """The value as JSON, with null for a number that is not finite."""
    return json.dumps(_plain(value), indent=indent, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind in "biuf" and np.isfinite(value).all()
        return value.tolist() if finite else _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value
