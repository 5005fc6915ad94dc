"""The bounds that follow, for one model, from the samples and the assumptions."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mintorus.certificates.members import radius_from_below
from mintorus.certificates.nearest import NearestSampleBounds
from mintorus.certificates.region import Region
from mintorus.certificates.search import MOST_CORNERED_INPUTS, DomainSearch, furthest_edge
from mintorus.errors import AssumptionError, InputError
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import positive
from mintorus.torus.boxes import Enclosure
from mintorus.torus.functionals import LinearFunctional
from mintorus.torus.model import Band


class ErrorBounds(NearestSampleBounds):
    """Bounds on f and on the model's error. Each is computed when it is first asked for.

    Points and values are in the user's units. Norms and distances are per radian.
    """

    def band(self, x: ArrayLike, *, sharp: bool = False) -> Band:
        """Bound f. Under random noise, the `confidence` is for all points at once.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units.
        sharp : bool, default False
            Spend far more time to tighten the bounds of some classes under bounded noise.

        Returns
        -------
        lower, upper : ndarray
            In the units of y, one for each point.

        Examples
        --------
        >>> import mintorus as mt
        >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [0, 0, 0, 0], period=360), "exact")
        >>> cert = fit.certify(slope=0.01, noise=0)
        >>> [edge.round(6).tolist() for edge in cert.band([10, 45])]
        [[-0.1, -0.45], [0.1, 0.45]]
        """
        angles, shape = self.domain.locate(x)
        lower, upper = self._band(angles, sharp)
        return lower.reshape(shape)[()], upper.reshape(shape)[()]

    def _band(self, angles: Floats, sharp: bool = False) -> Band:
        if not len(angles):
            return np.zeros(0), np.zeros(0)
        return self._intersect([members.band(angles, sharp) for members in self.sets])

    def _intersect(self, bands: list[Band]) -> Band:
        lowers, uppers = zip(*bands, strict=True)
        lower, upper = np.max(lowers, axis=0), np.min(uppers, axis=0)
        if (lower > upper).any():
            raise AssumptionError(
                f"No function fits the samples with {self.setting}: the bounds on it cross. Give "
                "larger ones."
            )
        return lower, upper

    def band_of(self, functional: LinearFunctional, *, sharp: bool = False) -> Band:
        """Bound a linear quantity of f, such as a barrier, a mean or a Fourier coefficient.

        Under random noise, this is a statement of its own at the `confidence`, about all that is
        in the one call. That makes it narrower than `band`.

        Parameters
        ----------
        functional : LinearFunctional
            `mt.Values`, `Differences`, `Derivatives`, `Averages`, `Mean` or `FourierCoefficients`.
        sharp : bool, default False
            Spend far more time to tighten the bounds of some classes under bounded noise.

        Returns
        -------
        lower, upper : ndarray
            In the units of the quantity.

        Examples
        --------
        >>> import mintorus as mt
        >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [0, 0, 0, 0], period=360), "exact")
        >>> cert = fit.certify(slope=0.01, noise=0)
        >>> cert.band_of(mt.Differences(45, reference=90))[1].round(6).item()
        0.45
        """
        if not isinstance(functional, LinearFunctional):
            raise InputError(f"{functional!r} is no functional, such as Derivatives(x) or Mean().")
        shape = functional.shape(self.domain)
        if not math.prod(shape):
            return np.zeros(shape), np.zeros(shape)
        lower, upper = self._intersect([each.band_of(functional, sharp) for each in self.sets])
        return lower.reshape(shape)[()], upper.reshape(shape)[()]

    def centre(self, x: ArrayLike) -> Floats:
        """The middle of the band. If that is sharp, no estimate has a smaller worst-case error.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units.

        Returns
        -------
        ndarray
            In the units of y, one for each point.
        """
        lower, upper = self.band(x)
        return lower / 2 + upper / 2

    def error_bound(self, x: ArrayLike) -> Floats:
        """A bound on |f(x) - model(x)|: the distance to the further edge of the band.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units.

        Returns
        -------
        ndarray
            In the units of y, one for each point.
        """
        angles, shape = self.domain.locate(x)
        errors = furthest_edge(self.model, angles, self._band(angles))
        errors = np.minimum(errors, self._theorem_bound(angles))
        if len(angles) and self._may_pass_worst_case and errors.max() > self._first_look:
            errors = np.minimum(errors, self.worst_case)
        return errors.reshape(shape)[()]

    @property
    def _may_pass_worst_case(self) -> bool:
        """The search relies on how little f can change. The edges of one band for slopes change
        as little, but other bands can bulge between the points that it visits."""
        if len(self.sets) == 1 and self.sets[0].edges:
            return False
        if any(members.smooth for members in self.sets):
            return self.domain.q <= MOST_CORNERED_INPUTS
        return len(self.sets) > 1

    # The whole domain.

    @cached_property
    def _search(self) -> DomainSearch:
        return DomainSearch(self.model, self.sets, self._band, self.assumptions.effort)

    @cached_property
    def _first_look(self) -> float:
        return self._search.first_look()

    @cached_property
    def _worst(self) -> Enclosure:
        return self._search.largest(of_model=True)

    @property
    def worst_case(self) -> float:
        """A bound on the error over the whole domain."""
        return self._worst.upper

    @property
    def worst_seen(self) -> float:
        """The error bound at `worst_point`. No longer search could bring `worst_case` below it."""
        return self._worst.lower

    @property
    def worst_point(self) -> Floats:
        """The point with the largest `error_bound` that the search met, (q,)."""
        return self.domain.from_angles(self._worst.angles)

    @cached_property
    def _widest(self) -> Enclosure:
        ceiling = self.worst_case  # first, so that the same bands are remembered whatever was asked
        widest = self._search.largest(of_model=False)
        return widest._replace(upper=min(widest.upper, ceiling))

    @property
    def radius(self) -> float:
        """A bound on the band's largest half-width: the Chebyshev radius R(K_w) in the sup norm."""
        return self._widest.upper

    @cached_property
    def least_radius(self) -> float:
        """A lower bound on R(K_w), from two functions that meet every assumption.

        No estimate has a smaller worst case.
        It is zero if none were found, and under symmetry or random noise."""
        if not self._bounded or self.data.mirror:
            return 0.0
        angles = self._widest.angles[None]
        return radius_from_below(self._bounded, self.sets, angles, self._band(angles))

    @property
    def optimality(self) -> float | None:
        """`worst_case` is at most this multiple of the best that any estimate can achieve."""
        return self.worst_case / self.least_radius if self.least_radius else None

    def region(self, tolerance: float) -> Region:
        """Find where the error is proved to be at most `tolerance`.

        Parameters
        ----------
        tolerance : float
            In the units of y.

        Returns
        -------
        Region
            Boxes from `low` to `high`, the `share` of the domain in them, and `contains(x)`.

        Examples
        --------
        >>> import mintorus as mt
        >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [0, 0, 0, 0], period=360), "exact")
        >>> cert = fit.certify(slope=0.01, noise=0)
        >>> round(cert.region(0.225).share, 2)
        0.5
        """
        level = positive(tolerance, "tolerance")
        search = DomainSearch(self.model, self.sets, self._band, self.assumptions.effort)
        corners = search.below(level, self.worst_case)
        return Region.of(self.domain, level, corners, self.error_bound, self.confidence)
