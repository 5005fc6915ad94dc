"""The inputs' names and units, and the one conversion from those units to angles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.checks import is_list
from mintorus.runtime.limits import MAX_INPUTS, require_within
from mintorus.torus.dates import CALENDAR, SECONDS, convert
from mintorus.torus.inputs import Input, Intervals, Periods


@dataclass(frozen=True)
class Domain:
    """The inputs of a function: a product of circles and intervals. `Domain.of` makes one.

    Inputs of one name read the same column of x. The domain is then *wound*: as that column
    advances, it traces a line that winds round their torus.

    Parameters
    ----------
    inputs : tuple of Input
        For each angle, a name and a period or an interval.

    Examples
    --------
    >>> import mintorus as mt
    >>> domain = mt.Domain.of(2, period=[360, "0:10"], names=["azimuth", "radius"])
    >>> domain.angles([180, 10]).round(4)
    array([[3.1416, 0.    ]])
    """

    inputs: tuple[Input, ...]

    @classmethod
    def of(
        cls,
        q: int,
        period: Periods = None,
        interval: Intervals = None,
        names: Sequence[str] | None = None,
    ) -> Domain:
        """The domain with these periods and intervals.

        Parameters
        ----------
        q : int
            The number of columns of x, at most 32.
        period : float, str, timedelta or list, optional
            One for each column, or one for all that have no `interval`: 360, "2pi", or a time such
            as "365.25d". "low:high" is an interval. A list for one column gives it several periods.
        interval : (low, high) or list, optional
            The range of each column that does not wrap, with None for those that do.
        names : sequence of str, optional
            By default "x" for one input, and "x1", "x2", ... for several.

        Returns
        -------
        Domain
        """
        require_within(q, MAX_INPUTS, "inputs", "Check that each row is one sample.")
        if q == 0:
            raise InputError("There are no inputs: x has no columns.")
        if names is None:
            names = ["x"] if q == 1 else [f"x{j + 1}" for j in range(q)]
        pair = is_list(interval) and all(np.isscalar(e) or isinstance(e, date) for e in interval)
        intervals = [interval] * q if pair else _each(interval, q, "interval")
        several = q == 1 and is_list(period) and len(period) > 1
        periods = [period] if several else _each(period, q, "period")
        if not is_list(period) and any(ends is None for ends in intervals):
            periods = [period if ends is None else None for ends in intervals]
        labels = [str(name) for name in _each(names, q, "names")]
        if len(set(labels)) < q:
            raise InputError(f"The inputs need different names, not {labels}.")
        inputs = [each for column in map(_inputs, labels, periods, intervals) for each in column]
        require_within(len(inputs), MAX_INPUTS, "periods", "Their combinations need no listing.")
        return cls(tuple(inputs))

    @property
    def q(self) -> int:
        """The number of angles."""
        return len(self.inputs)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the columns of x."""
        return tuple(entry.name for entry in self.columns)

    @property
    def angle_names(self) -> tuple[str, ...]:
        """A name for each input: its column's, with its period if that column has several."""
        return tuple(
            f"{entry.name} ({entry.period:.10g}{entry.time_unit or ''})"
            if self.sources.count(column) > 1 and entry.period
            else entry.name
            for entry, column in zip(self.inputs, self.sources, strict=True)
        )

    @cached_property
    def columns(self) -> tuple[Input, ...]:
        """For each column, the input whose unit it counts: its first, calendar periods last."""
        return tuple(
            min((e for e in self.inputs if e.name == name), key=lambda e: e.time_unit in CALENDAR)
            for name in dict.fromkeys(entry.name for entry in self.inputs)
        )

    @cached_property
    def sources(self) -> tuple[int, ...]:
        """For each input, the column that it reads."""
        return tuple(self.names.index(entry.name) for entry in self.inputs)

    @property
    def wound(self) -> bool:
        """Whether some column has several periods."""
        return len(self.columns) < self.q

    @cached_property
    def rates(self) -> Floats:
        """The periods of each input that pass in one unit of its column; 0 for an interval."""
        rates = np.array([1 / (entry.period or np.inf) for entry in self.inputs])
        for j, entry in enumerate(self.inputs):
            if (unit := self.columns[self.sources[j]].time_unit) and entry.time_unit:
                rates[j] *= SECONDS[unit] / SECONDS[entry.time_unit]
        return rates

    def periods_of(self, modes: Ints) -> Floats | None:
        """The period of each mode in the unit of the one column, if that has several periods."""
        if not self.wound or len(self.columns) > 1:
            return None
        with np.errstate(divide="ignore"):
            return 1 / np.abs(modes @ self.rates)

    def require_unwound(self, what: str = "This") -> None:
        """Refuse what would treat a column's several angles as inputs that move one at a time."""
        if self.wound:
            name = self.names[int(np.bincount(self.sources).argmax())]
            raise InputError(
                f"{what} needs one period for each input, and {name!r} has several. Evaluate the "
                f"fit at the values of {name} that matter, or fit with one period."
            )

    def per_input(self, points: Floats) -> list[Floats]:
        """The columns of `points` as each input reads them, in its own unit."""
        return [
            convert(points[:, j], self.columns[j].time_unit, entry.time_unit)
            for entry, j in zip(self.inputs, self.sources, strict=True)
        ]

    @cached_property
    def even(self) -> tuple[int, ...]:
        """The interval inputs, in which every polynomial is an even function of the angle."""
        return tuple(j for j, entry in enumerate(self.inputs) if entry.interval)

    @property
    def per_radian(self) -> Floats:
        """For each input, its units per radian of its angle; on an interval, the most."""
        self.require_unwound()
        return np.array([entry.per_radian for entry in self.inputs])

    def axis(self, which: int | str) -> int:
        """The position of an input.

        Parameters
        ----------
        which : int or str
            Its position or its name.

        Returns
        -------
        int
        """
        self.require_unwound()
        return self.column(which)

    def column(self, which: int | str) -> int:
        """The position of a column of x given by name or by number."""
        last = len(self.columns) - 1
        if isinstance(which, str) and which in self.names:
            return self.names.index(which)
        if isinstance(which, int | np.integer) and 0 <= which <= last:
            return int(which)
        raise InputError(
            f"There is no input {which!r}. Use one of {list(self.names)}, or 0 to {last}."
        )

    def points(self, x: Any) -> tuple[Floats, tuple[int, ...]]:
        """Points as plain numbers, still in the user's units.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units. The last axis runs over the inputs, and may be left out for
            one input. A table's columns are matched by name.

        Returns
        -------
        points : ndarray of shape (M, columns)
        shape : tuple of int
            The shape that values at `x` should have.
        """
        q = len(self.columns)
        if hasattr(x, "columns"):
            columns = self._columns(x)
        elif hasattr(x, "keys") and set(self.names) <= set(x.keys()):  # a table's row, or a dict
            columns = list(np.broadcast_arrays(*(regular(x[name]) for name in self.names)))
        elif q == 1 and hasattr(x, "to_numpy"):
            columns = [x]
        else:
            array = regular(x)
            if q == 1 and (array.ndim < 2 or array.shape[-1] != 1):
                array = array[..., None]
            if array.shape[-1:] != (q,):
                raise InputError(
                    f"Each point needs {q} coordinates ({', '.join(self.names)}), but x has "
                    f"shape {array.shape}. Give one row for each point."
                )
            columns = [array[..., j] for j in range(q)]
        numbers = [
            entry.numbers(column) for entry, column in zip(self.columns, columns, strict=True)
        ]
        return np.array([column.ravel() for column in numbers]).T, numbers[0].shape

    def _columns(self, table: Any) -> list[Any]:
        by_name = {str(label): label for label in table.columns}
        if all(name in by_name for name in self.names):
            return [table[by_name[name]] for name in self.names]
        q = len(self.columns)
        unnamed = self.names == Domain.of(q, period=1).names
        if unnamed and len(by_name) == q and not set(by_name) & set(self.names):
            return [table[label] for label in table.columns]
        raise InputError(f"The table needs the columns {list(self.names)}; it has {list(by_name)}.")

    def locate(self, x: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        """Check that points lie in the domain, and turn them into angles.

        Parameters
        ----------
        x : array_like or DataFrame
            As for `points`.

        Returns
        -------
        angles : ndarray of shape (M, q)
            In radians: 2 pi x / period, or arccos((x - middle) / half the length) on an interval.
        shape : tuple of int
            The shape that values at `x` should have.
        """
        points, shape = self.points(x)
        if not np.isfinite(points).all():
            row = np.flatnonzero(~np.isfinite(points).all(axis=1))[0]
            raise InputError(f"Point {row} is {points[row].tolist()}; points must be finite.")
        columns = self.per_input(points)
        for j in self.even:
            entry = self.inputs[j]
            if (beyond := entry.outside(columns[j])).any():
                raise InputError(
                    f"{entry.name} = {entry.show(columns[j][beyond][0])} is outside its interval "
                    f"{entry.ends}, where the model is not defined."
                )
        angles = list(map(Input.angles, self.inputs, columns))
        return (np.array(angles) if self.q > 1 else angles[0][None]).T, shape

    def angles(self, x: ArrayLike) -> Floats:
        """The angles that `locate` gives.

        Parameters
        ----------
        x : array_like or DataFrame
            As for `points`.

        Returns
        -------
        ndarray of shape (M, q)
        """
        return self.locate(x)[0]

    def from_angles(self, angles: Floats) -> Floats:
        """The points, in the user's units, that have these angles.

        Parameters
        ----------
        angles : ndarray of shape (..., q)
            In radians.

        Returns
        -------
        ndarray of shape (..., q)
        """
        self.require_unwound()
        return np.stack([e.from_angles(angles[..., j]) for j, e in enumerate(self.inputs)], axis=-1)


def _inputs(name: str, period: Any, interval: Any) -> list[Input]:
    """The inputs that read one column."""
    if not is_list(period) or not len(period):
        return [Input.of(name, None if is_list(period) else period, interval)]
    inputs = [Input.of(name, each, interval) for each in period]
    if len({entry.time_unit is None for entry in inputs}) > 1:
        raise InputError(f"Give every period of {name!r} a unit, or none of them: {list(period)}.")
    if len({entry.per_radian * SECONDS[entry.time_unit or "s"] for entry in inputs}) < len(inputs):
        raise InputError(f"The periods of {name!r} must differ: {list(period)}.")
    return inputs


def regular(x: Any) -> np.ndarray:
    """Points as an array of any type."""
    try:
        return np.asanyarray(x)
    except ValueError:
        raise InputError(
            "The rows of x differ in length; each needs one entry per input."
        ) from None


def _each(value: Any, q: int, name: str) -> list[Any]:
    """One entry of a setting for each input."""
    if not is_list(value):
        return [value] * q
    if len(value) != q:
        raise InputError(f"`{name}` has {len(value)} entries for {q} inputs. Give one for each.")
    return list(value)
