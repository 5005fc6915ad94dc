"""The two searches of the whole domain: for the model's error, and for the width of the band."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mintorus.certificates.cells import Subdivision
from mintorus.certificates.evidence import Band, ConsistentSet
from mintorus.certificates.models import Model, bend_bounds, spectral_tails
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.limits import require_within

EFFORT = 3.5e6  # of one search, in the units of `ConsistentSet.effort`
FEWEST_PROBES, MOST_PROBES = 2**8, 2**18
PROBES_PER_SAMPLE = 8  # more, since every gap between the samples needs a look
EFFORT_PER_SAMPLE = 500  # at most, so that the time grows no faster than the samples
BOTH_SEARCHES = 1.25  # the bands that they may compute between them, in budgets
MOST_CORNERED_INPUTS = 10
DEGREES = 2 ** np.arange(0, 17, 0.25)


def furthest_edge(model: Model, angles: Floats, band: Band) -> Floats:
    """The distance from the model to the further edge of the band, however it is evaluated."""
    (lower, upper), values = band, model.at_angles(angles)
    return np.maximum(upper - values, values - lower) * (1 + 2 * EPS) + 2 * model.rounding


class Survey:
    """Both searches halve the domain alike, so the second finds most of its bands remembered."""

    def __init__(
        self,
        model: Model,
        sets: Sequence[ConsistentSet],
        band: Callable[[Floats], Band],
        effort: float,
    ) -> None:
        self.model, self.sets, self._band = model, sets, band
        self.smooth = any(members.smooth for members in sets)
        self._effort = effort
        self._known: dict[bytes, complex] = {}
        if self.smooth:
            what, remedy = "inputs for a smooth class's worst case", "Ask for bands at points."
            require_within(model.domain.q, MOST_CORNERED_INPUTS, what, remedy)

    def band(self, angles: Floats) -> Band:
        keys = np.ascontiguousarray(angles).view(f"V{angles[0].nbytes}").ravel().tolist()
        if new := [row for row, key in enumerate(keys) if key not in self._known]:
            edges = np.column_stack(self._band(angles[new])).view(complex).ravel()
            self._known.update(zip((keys[row] for row in new), edges.tolist(), strict=True))
        edges = np.array([self._known[key] for key in keys])
        return edges.real, edges.imag

    def errors(self) -> Subdivision:
        return self._subdivide(lambda at: furthest_edge(self.model, at, self.band(at)), True)

    def half_widths(self) -> Subdivision:
        return self._subdivide(lambda at: np.diff(self.band(at), axis=0)[0] / 2, False)

    def _model_excess(self, halves: Floats) -> Floats:
        steep = halves @ self.model.slope_bounds()
        bends = bend_bounds(self.model) if self.smooth else None
        return steep if bends is None else np.minimum(steep, halves**2 @ bends / 2)

    def _subdivide(self, quantity: Callable[[Floats], Floats], of_model: bool) -> Subdivision:
        """Search sup |g|, where g is f less the model, or half the difference of two such f."""
        model, evidence = self.model, self.sets[0].evidence
        tails = np.min([members.tails(DEGREES) for members in self.sets], axis=0)
        if of_model and self.smooth:
            tails = tails + spectral_tails(model, DEGREES)

        def excess(halves: Floats) -> tuple[Floats, Floats]:
            apart = np.min([members.excess(halves) for members in self.sets], axis=0)
            if of_model:
                apart += self._model_excess(halves)
            fixed, gains = _by_bernstein(halves, tails)
            rounding = 2 * (evidence.rounding + of_model * model.rounding)
            return np.column_stack([apart, fixed]) + rounding, np.pad(gains, ((0, 0), (1, 0)))

        weights = np.min([members.slopes for members in self.sets], axis=0) + model.slope_bounds()
        if self.smooth or not weights.any():
            weights = np.ones(model.domain.q)
        budget = self._budget()

        def exhausted() -> bool:
            return not of_model and len(self._known) > BOTH_SEARCHES * budget

        return Subdivision(model.domain, quantity, excess, weights, self.smooth, budget, exhausted)

    def _budget(self) -> int:
        each = sum(members.effort for members in self.sets)
        probes = np.clip(EFFORT / each, FEWEST_PROBES, MOST_PROBES)
        probes += min(PROBES_PER_SAMPLE, EFFORT_PER_SAMPLE / each) * len(self.sets[0].samples)
        return int(self._effort * probes)


def _by_bernstein(halves: Floats, tails: Floats) -> tuple[Floats, Floats]:
    """g strays from its multilinear interpolant by at most fixed + gain sup |g|, for each degree n.

    The part of g below degree n is at most sup |g| plus the tail, and Bernstein's inequality
    makes its second derivatives at most n^2 times that. So a small g bends little.
    """
    size, bend = tails
    gains = (halves**2).sum(axis=1, keepdims=True) / 2 * DEGREES**2
    beyond = np.minimum(2 * size, halves.max(axis=1, keepdims=True) ** 2 / 2 * bend)
    return gains * size + beyond, gains
