"""Values of an unknown function at scattered points."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, Ints, as_floats, frozen
from mintorus.runtime.limits import MAX_ROWS, require_within
from mintorus.runtime.reuse import reuse
from mintorus.torus.domain import Domain, regular
from mintorus.torus.functionals import Observations

if TYPE_CHECKING:
    from mintorus.torus.geometry import PointSet

ROWS_NAMED = 6


class Samples:
    """Points `x`, (M,) or (M, q), in the user's units, and the values `y` there.

    Each input has a `period`, or an `interval` if it does not wrap. `sigma` is the standard
    deviation of the values. `rows` and `source` say where the samples stood, for messages.
    `observations` are further linear measurements of the function, such as derivatives.
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        period: Any = None,
        interval: Any = None,
        *,
        sigma: Any = None,
        observations: Observations | Iterable[Observations] = (),
        names: Sequence[str] | None = None,
        y_name: str | None = None,
        rows: Any = None,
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
        self.x = frozen(self.domain.points(x)[0])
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
            observed.check(self.domain)
        if self.rows.shape != self.y.shape:
            raise InputError(f"`rows` has {self.rows.size} entries for {len(self)} samples.")
        for name, column in zip(
            (*self.domain.names, self.y_name), (*self.x.T, self.y), strict=True
        ):
            refuse(~np.isfinite(column), f"{name} is NaN or infinite. Correct or remove such rows")
        for entry, column in zip(self.domain.inputs, self.x.T, strict=True):
            fault = f"{entry.name} is outside its interval {entry.interval}. Widen the interval"
            refuse(entry.outside(column), fault)
        if self.sigma is not None:
            refuse(~(np.isfinite(self.sigma) & (self.sigma > 0)), "sigma must be a positive number")

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"<Samples: {len(self)} values of {self.y_name}({', '.join(self.domain.names)})>"

    @property
    def q(self) -> int:
        return self.domain.q

    @property
    def period(self) -> list[float | None]:
        return [entry.period for entry in self.domain.inputs]

    @property
    def interval(self) -> list[tuple[float, float] | None]:
        return [entry.interval for entry in self.domain.inputs]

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

    def take(self, index: Any, y: Floats | None = None) -> Samples:
        """The rows at `index`, with the values `y` if given."""
        return Samples(
            self.x[index],
            self.y[index] if y is None else y,
            sigma=None if self.sigma is None else self.sigma[index],
            observations=self.observations,
            y_name=self.y_name,
            rows=self.rows[index],
            source=self.source,
            domain=self.domain,
        )

    def name_rows(self, index: Any) -> str:
        """The rows at `index` as a message names them: "scan.csv, rows 14 and 51"."""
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


def _labels(table: Any) -> list[str] | None:
    """The names of a DataFrame's columns or of a Series."""
    labels = list(getattr(table, "columns", [getattr(table, "name", "")]))
    return labels if all(isinstance(label, str) and label for label in labels) else None
