"""Values of an unknown function at scattered points."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, Ints, as_floats, frozen
from mintorus.runtime.checks import positive
from mintorus.runtime.limits import MAX_ROWS, require_within
from mintorus.runtime.reuse import reuse
from mintorus.torus.dates import as_array
from mintorus.torus.domain import Domain, regular
from mintorus.torus.functionals import Observations
from mintorus.torus.inputs import Input, Intervals, Periods
from mintorus.torus.side import SideTerms

if TYPE_CHECKING:
    from mintorus.torus.geometry import PointSet

ROWS_NAMED = 6


class Samples:
    """Values of an unknown function at scattered points.

    Parameters
    ----------
    x : array_like or DataFrame of shape (M,) or (M, q)
        The points, in the user's units. A column may hold dates or durations.
    y : array_like of shape (M,)
        The values there.
    period : float, str or list, optional
        One for all the columns, or one for each: 360, "2pi", "12.42h", or the calendar's "1mo" and
        "1y". A list for one column gives it several periods, as ``[24, 168, 8766]``.
    interval : (low, high) or list, optional
        In place of a period, for a column that does not wrap. The ends may be dates.
    sigma : float or array_like, optional
        The standard deviation of the values, in the units of y.
    covariates : DataFrame, dict or array_like, optional
        Columns of numbers on which y depends linearly.
    offsets : array_like of shape (M,), optional
        A label for each row, such as a band or an instrument. Each label has its own offset.
    value_period : float, optional
        The period of y, if it wraps too: 360 for a direction, or an encoder's counts in a turn.
        0 says that y does not wrap, although it seems to.
    observations : Observations or list of them, optional
        Further linear measurements of the function, such as derivatives.
    names : list of str, optional
        The names of the columns of x. By default a table's own.
    y_name : str, optional
        The name of y.
    rows, source : optional
        The number of each row and the name of their file, for messages.
    domain : Domain, optional
        Another's ``samples.domain``, in place of `period`, `interval` and `names`.

    Examples
    --------
    >>> import mintorus as mt
    >>> mt.Samples([0, 90, 200], [1, 3, 2], period=360)
    <Samples: 3 values of y(x)>
    >>> hourly = mt.Samples([0, 1, 2], [5, 7, 6], period=[24, 168], offsets=["a", "b", "a"])
    >>> hourly.x.shape, hourly.angles.shape
    ((3, 1), (3, 2))
    """

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        period: Periods = None,
        interval: Intervals = None,
        *,
        sigma: ArrayLike | None = None,
        covariates: ArrayLike | Mapping[str, ArrayLike] | None = None,
        offsets: ArrayLike | None = None,
        value_period: float | str | None = None,
        observations: Observations | Iterable[Observations] = (),
        names: Sequence[str] | None = None,
        y_name: str | None = None,
        rows: ArrayLike | None = None,
        source: str | None = None,
        domain: Domain | None = None,
    ) -> None:
        shape = x.shape if hasattr(x, "shape") else regular(x).shape
        if len(shape) not in (1, 2):
            raise InputError(f"x must have shape (M,) or (M, q), not {shape}.")
        if shape[0] == 0:
            raise InputError(f"{source or 'x'} has no rows. Give at least one sample.")
        require_within(shape[0], MAX_ROWS, "rows", "Average or thin the samples first.")
        self.y = frozen(_column(y, shape[0], "y"))
        q = shape[1] if len(shape) == 2 else 1
        self.domain = domain or Domain.of(q, period, interval, names or _labels(x))
        if domain is None:
            _require_unit(self.domain, x)
        self.x = frozen(self.domain.points(x)[0])
        self.side = SideTerms.of(len(self), covariates, offsets)
        self.value_period = None if value_period is None else _value_period(value_period)
        self.y_name = y_name or (_labels(y) or ["y"])[0]
        self.rows: Ints = np.arange(len(self)) if rows is None else np.asarray(rows, dtype=int)
        self.source = source
        listed = observations if isinstance(observations, Iterable) else [observations]
        self.observations = tuple(listed)
        self.sigma: Floats | None = None
        if sigma is not None:
            each = np.full(len(self), sigma) if np.ndim(sigma) == 0 else sigma
            self.sigma = frozen(_column(each, len(self), "sigma"))
        self._check()
        self.angles = frozen(self.domain.angles(self.x))

    def _check(self) -> None:
        def refuse(bad: np.ndarray, fault: str) -> None:
            if bad.any():
                raise InputError(f"{self.name_rows(np.flatnonzero(bad))}: {fault}.")

        for observed in self.observations:
            if not isinstance(observed, Observations):
                raise InputError(f"`observations` must be mt.Observations, not {observed!r}.")
            self.domain.require_unwound("`observations`")
            observed.check(self.domain)
        if self.rows.shape != self.y.shape:
            raise InputError(f"`rows` has {self.rows.size} entries for {len(self)} samples.")
        names = (*self.domain.names, self.y_name, *self.side.names)
        for name, column in zip(names, (*self.x.T, self.y, *self.side.covariates.T), strict=True):
            refuse(~np.isfinite(column), f"{name} is NaN or infinite. Correct or remove such rows")
        for entry, column in zip(self.domain.inputs, self.domain.per_input(self.x), strict=True):
            fault = f"{entry.name} is outside its interval {entry.ends}. Widen the interval"
            refuse(entry.outside(column), fault)
        if self.sigma is not None:
            refuse(~(np.isfinite(self.sigma) & (self.sigma > 0)), "sigma must be a positive number")

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"<Samples: {len(self)} values of {self.y_name}({', '.join(self.domain.names)})>"

    @property
    def q(self) -> int:
        """The number of angles: one for each period or interval."""
        return self.domain.q

    @property
    def period(self) -> list[float | None]:
        """The period of each input, or None for one on an interval."""
        return [entry.period for entry in self.domain.inputs]

    @property
    def interval(self) -> list[tuple[float, float] | None]:
        """The (low, high) of each input, or None for a periodic one."""
        return [entry.interval for entry in self.domain.inputs]

    @property
    def periods_spanned(self) -> Floats:
        """For each input, the range of its column in periods; 0 for an interval."""
        return np.ptp(self.x, axis=0)[list(self.domain.sources)] * self.domain.rates

    @property
    def covariates(self) -> Floats | None:
        """One column for each of ``side.names``."""
        return self.side.covariates if self.side.names else None

    @property
    def offsets(self) -> np.ndarray | None:
        """Each row's label, as text."""
        return self.side.offsets

    def require_plain(self, what: str, remedy: str = "") -> None:
        """Refuse, on behalf of `what`, samples that are more than a function on the torus."""
        self.domain.require_unwound(what)
        given = {
            "covariates": self.side.names,
            "offsets": self.side.labels,
            "value_period": self.value_period,
        }
        for name in filter(given.get, given):
            raise InputError(
                f"{what} cannot account for `{name}`, and would ignore it. {remedy}".strip()
            )

    @cached_property
    def points(self) -> PointSet:
        """The geometry of the points: separation, nearest sample, rows that are one point."""
        from mintorus.torus.geometry import PointSet  # predicting never needs SciPy's trees

        return reuse(lambda: PointSet(self.angles), "points", self.angles)

    @property
    def centre(self) -> float:
        """The middle of the range of y."""
        return float(self.y.max() / 2 + self.y.min() / 2)

    @property
    def scale(self) -> float:
        """Half the range of y; for constant data, their size or 1."""
        return float(self.y.max() / 2 - self.y.min() / 2) or abs(self.centre) or 1.0

    def take(self, index: np.ndarray | list[int] | slice, y: Floats | None = None) -> Samples:
        """Some of the rows. The observations are all kept.

        Parameters
        ----------
        index : array of int or bool, or slice
            Which rows.
        y : ndarray, optional
            New values for them.

        Returns
        -------
        Samples
        """
        taken = Samples(
            self.x[index],
            self.y[index] if y is None else y,
            sigma=None if self.sigma is None else self.sigma[index],
            value_period=self.value_period,
            observations=self.observations,
            y_name=self.y_name,
            rows=self.rows[index],
            source=self.source,
            domain=self.domain,
        )
        taken.side = self.side.take(index)
        return taken

    def with_values(self, y: Floats) -> Samples:
        """These samples with other values, which do not wrap."""
        other = copy(self)
        other.y, other.value_period = frozen(y), None if self.value_period is None else 0.0
        return other

    def with_sigma(self, sigma: Floats) -> Samples:
        """These samples with a positive standard deviation for each."""
        other = copy(self)
        other.sigma = frozen(sigma)
        return other

    def name_rows(self, index: ArrayLike) -> str:
        """Rows as a message names them, such as "scan.csv, rows 14 and 51".

        Parameters
        ----------
        index : int or array_like of int
            Their positions.

        Returns
        -------
        str
        """
        rows = np.sort(self.rows[np.atleast_1d(index)])
        words = [str(row) for row in rows[:ROWS_NAMED]]
        if len(rows) > ROWS_NAMED:
            words.append(f"{len(rows) - ROWS_NAMED} more")
        listed = f"rows {', '.join(words[:-1])} and {words[-1]}" if words[1:] else f"row {words[0]}"
        return f"{self.source}, {listed}" if self.source else listed


def _column(values: Any, count: int, name: str) -> Floats:
    column = as_floats(values, name)
    if column.shape not in ((count,), (count, 1)):
        raise InputError(
            f"x has {count} rows but {name} has shape {column.shape}. Give one for each row."
        )
    return column.ravel()


def _require_unit(domain: Domain, x: Any) -> None:
    """Refuse plain numbers whose periods come in different units, since they might count either."""
    for j, name in enumerate(domain.names):
        units = {entry.time_unit or "" for entry in domain.inputs if entry.name == name}
        if len(units) > 1:
            column = x[x.columns[j]] if hasattr(x, "columns") else x
            if as_array(column).dtype.kind in "fiu":
                raise InputError(
                    f"{name!r} holds plain numbers, and its periods are in "
                    f"{' and '.join(sorted(units))}. Give them all in the unit of those numbers."
                )


def _value_period(period: float | str) -> float:
    if not isinstance(period, str):
        return positive(period, "value_period", or_zero=True)
    return positive(Input.of("value_period", period).period, "value_period")


def _labels(table: Any) -> list[str] | None:
    """The names of a DataFrame's columns or of a Series."""
    labels = list(getattr(table, "columns", [getattr(table, "name", "")]))
    return labels if all(isinstance(label, str) and label for label in labels) else None
