"""Side terms: what moves y besides the periodic function. They are linear, and have mean zero."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, Ints, as_floats, frozen
from mintorus.runtime.limits import MAX_SIDE_TERMS, require_memory, require_within
from mintorus.torus.dates import as_array

# Columns of mean square 1 are dependent if some combination has less: a sixth digit's rounding.
DEPENDENT = 1e-11
MISSING_LABELS = ("", "nan", "None", "<NA>", "NaT")


@dataclass(frozen=True, eq=False)
class SideTerms:
    """Each sample's `covariates`, and its place in `labels`, each of which has an offset.

    The model has a coefficient for each of `columns`: the covariates in units of their standard
    deviation, and an indicator for each label but the last. All are centred on the samples, so the
    periodic function is the one at the mean covariates and the mean offset.
    """

    names: tuple[str, ...]
    covariates: Floats
    labels: tuple[str, ...]
    codes: Ints
    label_name: str | None = None

    @classmethod
    def of(cls, count: int, covariates: Any = None, offsets: Any = None) -> SideTerms:
        """The side terms of `count` samples, from the arguments of `Samples`."""
        named = {} if covariates is None else _named_columns(covariates)
        columns = [_numbers(column, name) for name, column in named.items()]
        labels, codes = ((), np.zeros(count, int)) if offsets is None else _coded(offsets)
        for name, column in (*zip(named, columns, strict=True), ("offsets", codes)):
            if column.shape != (count,):
                raise InputError(
                    f"x has {count} rows but {name!r} has shape {column.shape}. Give one for "
                    "each row."
                )
        size = len(named) + len(labels)
        require_within(size, MAX_SIDE_TERMS, "covariates and labels", "Is `offsets` a label?")
        require_memory(24 * count * size, "these side terms", "Use fewer labels or covariates.")
        for name in named.keys() & set(labels):
            raise InputError(f"{name!r} is both a covariate and a label. Rename one of them.")
        table = np.column_stack(columns) if columns else np.zeros((count, 0))
        heading = getattr(offsets, "name", None)
        heading = heading if isinstance(heading, str) else None
        return cls(tuple(named), frozen(table), labels, frozen(codes), heading)

    def __bool__(self) -> bool:
        return bool(self.names or self.labels)

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return len(self.names) + len(self.labels[1:])

    @property
    def offsets(self) -> np.ndarray | None:
        """Each sample's label."""
        return np.array(self.labels)[self.codes] if self.labels else None

    def take(self, index: Any) -> SideTerms:
        """The side terms of these rows, which keep only the labels that they use."""
        used, codes = np.unique(self.codes[index], return_inverse=True)
        labels = tuple(self.labels[code] for code in used) if self.labels else ()
        return replace(self, covariates=frozen(self.covariates[index]), labels=labels, codes=codes)

    @cached_property
    def columns(self) -> Floats:
        """The design matrix at the samples, (M, size)."""
        return np.hstack([self._standardized(self.covariates), self._indicators[self.codes]])

    def at(self, shape: tuple[int, ...], covariates: Any = None, offsets: Any = None) -> Floats:
        """The rows of the design matrix for points of this `shape`. What is left out is zero."""
        rows = np.zeros((*shape, self.size))
        known = len(self.names)
        try:
            if covariates is not None:
                rows[..., :known] = self._standardized(self._matched(covariates))
            if offsets is not None:
                rows[..., known:] = self._indicators[self._codes(offsets)]
        except InputError:
            raise
        except ValueError:
            raise InputError(
                f"The points have shape {shape}. Give `covariates` and `offsets` for each point, "
                "or once for all."
            ) from None
        return rows.reshape(int(np.prod(shape)), self.size)

    @property
    def effects(self) -> dict[str, Floats]:
        """The weights on the coefficients that give each covariate's slope and label's offset."""
        rows = np.zeros((len(self.names) + len(self.labels), self.size))
        known = len(self.names)
        rows[:known, :known] = np.diag(1 / self._deviations)
        rows[known:, known:] = self._indicators[: len(self.labels)]
        return dict(zip((*self.names, *self.labels), rows, strict=True))

    def require_independent(self) -> None:
        """Refuse terms whose effects no data could tell apart."""
        values, vectors = np.linalg.eigh(self.columns.T @ self.columns / len(self.codes))
        if self.size and values[0] < DEPENDENT:
            terms = np.array([*self.names, *["the offsets"] * len(self.labels[1:])])
            tied = list(dict.fromkeys(terms[vectors[:, 0] ** 2 > DEPENDENT**0.5].tolist()))
            if len(tied) == 1:
                raise InputError(f"The covariate {tied[0]!r} is constant. Leave it out.")
            raise InputError(
                f"The effects of {' and '.join(tied)} cannot be told apart, since one is a linear "
                "function of the rest. Leave one out."
            )

    @cached_property
    def _deviations(self) -> Floats:
        return np.where(np.ptp(self.covariates, axis=0) > 0, self.covariates.std(axis=0), np.inf)

    @cached_property
    def _means(self) -> Floats:
        return self.covariates.mean(axis=0)

    def _standardized(self, covariates: Floats) -> Floats:
        return (covariates - self._means) / self._deviations

    @cached_property
    def _indicators(self) -> Floats:
        """The columns' entries for each label."""
        shares = np.bincount(self.codes) / len(self.codes)
        return (np.eye(len(shares)) - shares)[:, :-1]

    def _matched(self, covariates: Any) -> Floats:
        """A user's covariates, with the last axis in the order of `names`."""
        if not self.names:
            raise InputError("This fit has no covariates. Give them to mt.Samples, and fit again.")
        named = _named_columns(covariates, self.names)
        if missing := [name for name in self.names if name not in named]:
            raise InputError(f"`covariates` lacks {missing}; it has {list(named)}.")
        columns = np.broadcast_arrays(*(_numbers(named[name], name) for name in self.names))
        if not np.isfinite(columns).all():
            raise InputError("`covariates` must be finite.")
        return np.stack(columns, axis=-1)

    def _codes(self, offsets: Any) -> Ints:
        if not self.labels:
            raise InputError("This fit has no offsets. Give them to mt.Samples, and fit again.")
        labels, codes = _coded(offsets)
        places = {label: place for place, label in enumerate(self.labels)}
        for label in (label for label in labels if label not in places):
            raise InputError(f"No sample has the label {label!r}. Use one of {list(self.labels)}.")
        return np.array([places[label] for label in labels], int)[codes]


class ByLabel(dict[str, Any]):
    """A dict by text, in which a label that was given as a number is found by that number too."""

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, str):
            raise KeyError(key)
        return self[label_of(key)]


def label_of(value: Any) -> str:
    """A label as text, in which 2 and 2.0 are the same."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _coded(offsets: Any) -> tuple[tuple[str, ...], Ints]:
    """The distinct labels, and the place of each entry among them."""
    values = np.asarray(offsets)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.dtype == object:
        values = np.array([label_of(each) for each in values.flat]).reshape(values.shape)
    distinct, codes = np.unique(values, return_inverse=True)
    labels = tuple(map(label_of, distinct.tolist()))
    for place in (j for j, label in enumerate(labels) if label in MISSING_LABELS):
        row = np.flatnonzero(codes == place)[0]
        raise InputError(f"Entry {row} of `offsets` is {labels[place]!r}. Give every row a label.")
    return labels, codes.reshape(values.shape)


def _named_columns(table: Any, expected: tuple[str, ...] | None = None) -> dict[str, Any]:
    """The columns of a table, a dict or an array. An array's take the `expected` names."""
    if hasattr(table, "columns") or isinstance(table, Mapping):
        labels = list(getattr(table, "columns", table))
        for name, count in Counter(map(str, labels)).most_common(1):
            if count > 1:
                raise InputError(f"The covariates need different names, and {name!r} is repeated.")
        return {str(label): table[label] for label in labels}
    if isinstance(own := getattr(table, "name", None), str) and own in (expected or [own]):
        return {own: table}
    array = _numbers(table, "covariates")
    if expected is None:
        array = array.reshape(len(np.atleast_1d(array)), -1)
        expected = tuple(f"covariate{j + 1}" for j in range(array.shape[1]))
    elif len(expected) == 1 and (array.ndim < 2 or array.shape[-1] != 1):
        array = array[..., None]
    if array.shape[-1:] != (len(expected),):
        raise InputError(
            f"Each point needs the covariates {list(expected)}, but they have shape {array.shape}."
        )
    return {name: array[..., j] for j, name in enumerate(expected)}


def _numbers(column: Any, name: str) -> Floats:
    values = as_array(column)
    if values.dtype.kind in "mM":
        raise InputError(f"The covariate {name!r} holds times. Give it as numbers.")
    return as_floats(values, f"The covariate {name!r} (labels belong in `offsets`)")
