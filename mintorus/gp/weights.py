"""From the end of the search to the numbers in the statement, in the user's units."""

from typing import NamedTuple

import numpy as np

from mintorus.errors import InputError
from mintorus.gp.lines import highest_frequencies, observed_lines
from mintorus.gp.measurements import Measurements
from mintorus.gp.posterior import Posterior
from mintorus.gp.search import Search, largest_size
from mintorus.gp.spread import Spread
from mintorus.runtime.arrays import Floats
from mintorus.torus.frequencies import Space, Symmetry, degree_for, ellipsoid

# Listed frequencies get this variance, in units of the data's: their fit is plain least squares.
UNSHRUNK = 1e6
# Coefficients added for each row that breaks a hard bound, so that the fit can bend near it alone.
ROOM_PER_ROW = 16
FEW_WAVES = 3
CLEAN = 1e-6  # a scatter below this share of the data's is not worth a remark


class Weights(NamedTuple):
    space: Space
    variances: Floats  # of the coefficients; infinite for the constant
    sigmas: list[Floats]  # of the rows of each batch
    spread: Spread
    notes: list[str]


def choose_weights(
    data: Measurements,
    given: Space | None,
    symmetry: Symmetry,
    robust: bool,
    bounds: list[float | None],
) -> Weights:
    """The weights for a fit in the `given` space, or in one that is chosen too.

    A chosen space leaves room to meet `bounds`, the hard bounds on each batch's residuals.
    """
    if given:
        _require_room(data, given)
    search = Search(data, given, symmetry, robust)
    found = search.run()
    if not given and (unaliased := _for_pure_waves(data, found)):
        search = Search(data, unaliased, symmetry, robust)
        found = search.run()
    noise, tuned = search.noise, search.spectrum.freedom
    if given and given.degree is None and given.size < len(data):
        found, tuned = data.posterior(given, np.full(given.size, UNSHRUNK), found.noise), 0
    space, prior = found.space, found.prior
    errors = data.split(data.scale * np.abs(found.residuals))
    broken = sum((e > b).sum() for e, b in zip(errors, bounds, strict=True) if b is not None)
    if broken and not given:
        space = _with_room(space, ROOM_PER_ROW * broken, len(data))
        # What passed for noise is offered to the polynomial, spread over all its frequencies.
        prior = search.spectrum.variances(space) + noise.jitter[0] / space.size
    return Weights(
        given or _with_degree(space),
        np.where(space.frequencies.any(axis=1), data.scale**2 * prior, np.inf),
        data.split(data.scale * np.sqrt(found.noise)),
        Spread.of(data, found, noise.jitter, noise.inflation, tuned),
        _remarks(data, float(np.sqrt(np.mean(errors[0] ** 2))), bounds[0]),
    )


def _for_pure_waves(data: Measurements, found: Posterior) -> Space | None:
    """The space without a grid's aliases, if the data are a few waves and nothing else.

    So few waves say nothing of how a spectrum decays, and would share their weight with aliases.
    """
    space = found.space
    plain = (np.abs(space.modes) <= highest_frequencies(data.samples)).all(axis=1)
    present = (np.abs(space.amplitudes(found.coefficients)) > CLEAN) & space.modes.any(axis=1)
    few = 0 < (present & plain).sum() <= min(FEW_WAVES, len(data) / 6)
    if few and (present & ~plain).any() and np.abs(found.residuals).max() < CLEAN:
        return Space(space.modes[plain], space.even, space.symmetry)
    return None


def _require_room(data: Measurements, space: Space) -> None:
    needed = Space(np.vstack([space.modes, observed_lines(data)[0]]), space.even, space.symmetry)
    if needed.size > space.size:
        raise InputError(
            "A coefficient was observed at a frequency that the fit may not use, and would be "
            "ignored. Raise `degree`, or add it to `frequencies`."
        )


def _with_room(space: Space, extra: int, rows: int) -> Space:
    """`space`, and a ball of modes with about `extra` more coefficients than it has."""
    size, q = min(space.size + extra, largest_size(rows, space.q)), space.q
    ball = ellipsoid([degree_for(size, q, len(space.even))] * q, space.even)
    return Space(np.vstack([space.modes, ball]), space.even, space.symmetry)


def _with_degree(space: Space) -> Space:
    """`space`, with the least degree N_j of each input for which every |k_j| < N_j."""
    degree = tuple(n + 1 for n in space.extent)
    return Space(space.modes, space.even, space.symmetry, degree[0] if space.q == 1 else degree)


def _remarks(data: Measurements, scatter: float, bound: float | None) -> list[str]:
    notes = []
    if copies := len(data.samples) - len(data.sampled):
        notes.append(f"Rows that copy another row exactly were counted once: {copies:,} of them.")
    if bound is not None and scatter > max(bound, CLEAN * data.scale):
        notes.append(
            f"The samples scatter by {scatter:.2g} about a smooth function, which is more than "
            f"`noise={bound:g}` allows. The fit bends to meet that bound; check it."
        )
    return notes
