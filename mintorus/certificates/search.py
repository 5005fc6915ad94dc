"""The two searches of the whole domain: for the model's error, and for the width of the band."""

from collections.abc import Callable, Sequence

import numpy as np

from mintorus.certificates.interface import ConsistentSet
from mintorus.certificates.models import bounds_on
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.limits import require_within
from mintorus.runtime.progress import report
from mintorus.torus.boxes import ROUNDS, BoxSearch, Enclosure, halvings, spans
from mintorus.torus.model import Band, Model

EFFORT = 3.5e6  # of one search, in the units of `ConsistentSet.cost`
FEWEST_PROBES, MOST_PROBES = 2**8, 2**18
PROBES_PER_SAMPLE = 8  # more, since every gap between the samples needs a look
EFFORT_PER_SAMPLE = 500  # at most, so that the time grows no faster than the samples
BOTH_SEARCHES = 1.25  # the bands that they may compute between them, in budgets
MOST_CORNERED_INPUTS = 10
RTOL = 0.005  # the search ends when the bound is this close to a value that was seen
ROUNDING = 1e-9  # covers the search's sums, and the tolerance to which a band's programs are solved
FEWEST_BOXES = 32  # in a batch; a band at fewer points takes nearly as long
FIRST_DEPTH = 7
DEGREES = 2 ** np.arange(0, 17, 0.25)


def furthest_edge(model: Model, angles: Floats, band: Band) -> Floats:
    """The distance from the model to the further edge of the band, however it is evaluated."""
    (lower, upper), values = band, model.at_angles(angles)
    return np.maximum(upper - values, values - lower) * (1 + 2 * EPS) + 2 * model.rounding


class DomainSearch:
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
        self.edges = sets[0].edges if len(sets) == 1 else None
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

    def first_look(self) -> float:
        """The largest error bound in the first round of `largest`, which is never below it."""
        search = self._search(of_model=True)
        return float(search.probe(search.tiling(FIRST_DEPTH))[0].max())

    def largest(self, of_model: bool) -> Enclosure:
        """Enclose the largest bound on the model's error, or else the band's largest half-width."""
        search = self._search(of_model)
        found = search.supremum(search.tiling(FIRST_DEPTH), RTOL)
        return found._replace(upper=found.upper * (1 + ROUNDING))

    def below(self, level: float, ceiling: float) -> Floats:
        """The opposite corners, as angles, of boxes in which the error is at most `level`."""
        search = self._search(of_model=True)
        return search.below(search.tiling(FIRST_DEPTH), level, ceiling)

    def _search(self, of_model: bool) -> BoxSearch:
        """Search sup |g|, where g is f less the model, or half the difference of two such f."""
        model, span, budget = self.model, spans(self.model.domain), self._budget()
        q, weights = len(span), np.min([members.slopes for members in self.sets], axis=0)
        weights = 1 if self.smooth else weights + model.slope_bounds()
        halves = halvings(np.full(q, 0.5), span * (weights if np.any(weights) else 1))
        excess, gains = self._excess(halves * span, of_model)
        rounding = 2 * (self.sets[0].data.rounding + of_model * model.rounding)

        def quantity(angles: Floats) -> Floats:
            band = self.band(angles)
            return furthest_edge(model, angles, band) if of_model else (band[1] - band[0]) / 2

        def stop(spent: int) -> bool:
            report("searching the domain", min(spent, budget), budget)
            return not of_model and len(self._known) > BOTH_SEARCHES * budget

        batch = max(budget // ROUNDS // max(1, self.smooth * 2**q // 4), FEWEST_BOXES)
        excess += rounding
        return BoxSearch(quantity, span, halves, excess, budget, batch, 0, gains, self.smooth, stop)

    def _excess(self, halves: Floats, of_model: bool) -> tuple[Floats, Floats]:
        """Columns of bounds for `BoxSearch`: from the band's own shape, or else from that of f."""
        model = bounds_on(self.model)
        if self.edges:
            excess = halves**2 @ self.edges.curvatures / 2
            if of_model:
                excess += model.interpolation_error_less(self.edges.centre, halves)
            return excess[:, None], np.zeros(1)
        excess = np.min([members.excess(halves) for members in self.sets], axis=0)
        tails = np.min([members.tails(DEGREES) for members in self.sets], axis=0)
        if of_model and self.smooth:
            excess += model.interpolation_error(halves)
            tails = tails + model.tails(DEGREES)
        elif of_model:
            excess += halves @ self.model.slope_bounds()
        fixed, gains = _by_bernstein(halves, tails)
        return np.column_stack([excess, fixed]), np.pad(gains, ((0, 0), (1, 0)))

    def _budget(self) -> int:
        each = sum(members.cost for members in self.sets)
        probes = np.clip(EFFORT / each, FEWEST_PROBES, MOST_PROBES)
        rows = max(members.rows_used for members in self.sets)
        probes += min(PROBES_PER_SAMPLE, EFFORT_PER_SAMPLE / each) * rows
        return int(self._effort * probes)


def _by_bernstein(halves: Floats, tails: Floats) -> tuple[Floats, Floats]:
    """For each degree n, g is within fixed + gain sup |g| of its multilinear interpolant.

    The part of g below degree n is at most sup |g| plus the tail, and Bernstein's inequality
    makes its second derivatives at most n^2 times that. So a small g is nearly flat.
    """
    size, curvature = tails
    gains = (halves**2).sum(axis=1, keepdims=True) / 2 * DEGREES**2
    beyond = np.minimum(2 * size, halves.max(axis=1, keepdims=True) ** 2 / 2 * curvature)
    return gains * size + beyond, gains
