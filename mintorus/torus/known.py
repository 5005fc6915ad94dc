"""A function that is known apart from the samples: by a formula, a table or its coefficients."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import TAU, Floats, as_floats
from mintorus.runtime.limits import MAX_COEFFICIENTS, require_within
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.inputs import Intervals, Periods
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Grid

# A formula's coefficients come from a grid of about this many points. With one input, a kink then
# aliases at 1e-10 of the function's size.
QUADRATURE_POINTS = 2**17
ON_THE_GRID = 1e-5  # radians: angles printed to six digits still find their nodes

# A formula, fit or model; coefficients; or values on a grid.
Function = Callable[..., Any] | Mapping[str, ArrayLike] | Samples | ArrayLike


class Known:
    """A real function on `domain`, from any of:

    - a function of x in the user's units, which takes many points at once;
    - a fit, a model or a TrigPolynomial;
    - a mapping with `frequencies`, `cosine` and `sine`, as `TrigPolynomial.to_dict` gives;
    - Samples that fill an equally spaced grid, or an array of values on the grid from x = 0.

    `polynomial` is the function itself, unless it is a formula or another kind of model.
    """

    def __init__(self, source: Any, domain: Domain) -> None:
        if isinstance(samples := getattr(source, "samples", source), Samples):
            samples.require_plain("A known function")
        if getattr(source, "trend", None):
            raise InputError("A known function has no trend. Give the fit's `polynomial`.")
        source = getattr(source, "model", source)
        if isinstance(getattr(source, "domain", None), Domain):
            _require_same_inputs(source.domain, domain)
        self.domain = domain
        self.function: Any = source if callable(source) else _as_polynomial(source, domain)
        self.polynomial: TrigPolynomial | None = None
        if isinstance(self.function, TrigPolynomial):
            self.polynomial = TrigPolynomial(
                domain, self.function.space, self.function.coefficients
            )

    def at_angles(self, angles: Floats) -> Floats:
        if self.polynomial is not None:
            return self.polynomial.at_angles(angles)
        x = self.domain.from_angles(angles)
        values = as_floats(self.function(x[:, 0] if self.domain.q == 1 else x), "Known values")
        if values.shape not in ((len(x),), (len(x), 1)) or not np.isfinite(values).all():
            raise InputError(
                f"The known function must give one finite value for each point; for {len(x):,} "
                f"points it gave shape {values.shape}, with {np.sum(~np.isfinite(values))} that "
                "are not finite."
            )
        return values.ravel()

    def series(self, space: Space) -> TrigPolynomial:
        """A polynomial with the function's Fourier coefficients at the modes of `space`."""
        if self.polynomial is not None:
            return self.polynomial
        grid = roomy_grid(space, QUADRATURE_POINTS)
        sums = Evaluation(space, grid).adjoint(self.at_angles(grid.angles))
        return TrigPolynomial(self.domain, space, sums / (grid.size * space.mean_squares))


def domain_of(source: Any, period: Periods, interval: Intervals) -> Domain:
    """The domain that `source` carries, or else the one with these periods and intervals."""
    own = getattr(getattr(source, "model", source), "domain", None)
    if isinstance(own, Domain):
        if period is not None or interval is not None:
            raise InputError("This function has its own inputs. Leave out `period` and `interval`.")
        return own
    if isinstance(period, list | tuple | np.ndarray):
        q = len(period)
    elif isinstance(interval, list | tuple) and not all(map(np.isscalar, interval)):
        q = len(interval)
    else:
        q = source.ndim if isinstance(source, np.ndarray) else 1
    return Domain.of(q, period, interval)


def roomy_grid(space: Space, points: float, factor: float = 3) -> Grid:
    """A grid of about `points` nodes, and of at least `factor` times the degree per input."""
    from scipy.fft import next_fast_len  # predicting never needs SciPy

    least = np.array(space.paper_grid(factor), float)
    stretch = max(1, (points / least.prod()) ** (1 / space.q))
    # A multiple of four puts nodes on the quarter turns, where kinks often are.
    return Grid(
        [n if n < 16 else 4 * next_fast_len(-(-n // 4), True) for n in map(int, stretch * least)]
    )


def _require_same_inputs(theirs: Domain, ours: Domain) -> None:
    found, wanted = ([e.period or e.interval for e in each.inputs] for each in (theirs, ours))
    if found != wanted:
        raise InputError(
            f"The known function's periods or intervals are {found}, and the samples' are "
            f"{wanted}. They must be the same."
        )
    if theirs.names != ours.names and sorted(theirs.names) == sorted(ours.names):
        raise InputError(
            f"The known function has the inputs {list(theirs.names)}, and the samples have "
            f"{list(ours.names)}. Put them in the same order."
        )


def _as_polynomial(source: Any, domain: Domain) -> TrigPolynomial:
    if isinstance(source, Mapping):
        if set(source) != {"frequencies", "cosine", "sine"}:
            raise InputError("Known coefficients have three keys: frequencies, cosine and sine.")
        return TrigPolynomial.from_dict(domain, dict(source))
    if not isinstance(source, Samples | np.ndarray | list | tuple):
        raise InputError(
            "`known` must be a function, a fit, a polynomial, coefficients or values on a grid, "
            f"not {source!r}. For a saved model, pass mt.load(path)."
        )
    if domain.even:
        raise InputError(
            "Values on a grid give Fourier coefficients only if every input is periodic. Fit "
            "them first, and give that model as `known`."
        )
    if isinstance(source, Samples):
        return _through_grid(domain, *_arrange(source))
    values = as_floats(source, "The known values")
    if values.ndim != domain.q or not values.size or not np.isfinite(values).all():
        raise InputError(
            f"Known values on a grid must be finite, with one axis for each of {domain.q} inputs; "
            f"these have shape {values.shape}."
        )
    return _through_grid(domain, values, np.zeros(domain.q))


def _arrange(table: Samples) -> tuple[Floats, Floats]:
    """The table's values in the shape of its grid, and the angles of the first node."""
    origin = table.angles[0]
    turned = np.mod(table.angles - origin + ON_THE_GRID, TAU) - ON_THE_GRID
    shape = 1 + (np.diff(np.sort(turned, axis=0), axis=0) > 2 * ON_THE_GRID).sum(axis=0)
    index = np.rint(turned * shape / TAU).astype(int)
    size = math.prod(shape.tolist())
    if size <= len(table) and np.abs(turned - index * TAU / shape).max() <= ON_THE_GRID:
        node = np.ravel_multi_index(tuple(index.T), shape, mode="wrap")
        counts = np.bincount(node, minlength=size)
        if counts.all():
            return (np.bincount(node, table.y) / counts).reshape(shape), origin
    raise InputError(
        f"{table.source or 'The known samples'}: the points do not fill an equally spaced grid "
        "over a whole period. Fit them first, and give that model as `known`."
    )


def _through_grid(domain: Domain, values: Floats, origin: Floats) -> TrigPolynomial:
    """The interpolant by the DFT. G points tell |k| <= G/2 only, and +-G/2 share one term."""
    require_within(values.size, MAX_COEFFICIENTS, "known values", "Use a coarser grid.")
    extent = np.array(values.shape) // 2
    box = Grid(values.shape).analyze(values.ravel(), extent.tolist()) / values.size
    modes = np.indices(box.shape).reshape(domain.q, -1).T - extent
    shares = 0.5 ** (2 * np.abs(modes) == values.shape).sum(axis=1)
    amplitudes = box.ravel() * shares * np.exp(-1j * modes @ origin)
    return TrigPolynomial.from_amplitudes(domain, modes, amplitudes)
