"""Spaces of real trigonometric polynomials.

A *mode* k stands for psi_k = exp(i sum k_j theta_j over the periodic inputs), times
cos(k_j theta_j) for each interval input. Of k and -k only one is kept. A polynomial is
Re sum a_k psi_k, with complex *amplitudes* a_k = cosine coefficient - i * sine coefficient. Its
real *coefficients* are those of Re psi_k and Im psi_k in turn, less the ones that must vanish.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, Complexes, Floats, Ints, as_floats, frozen, group_rows
from mintorus.runtime.checks import is_list, positive
from mintorus.runtime.limits import MAX_COEFFICIENTS, MAX_DEGREE, require_within
from mintorus.torus.domain import Domain

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Degree = float | Sequence[float]
Symmetry = Literal["even", "odd"] | None


def read_degree(degree: Any, q: int) -> float | tuple[float, ...]:
    """A user's degree: one number for a sphere, or a tuple for an ellipsoid."""
    entries = list(degree) if is_list(degree) else [degree]
    if len(entries) not in (1, q):
        raise InputError(f"`degree` has {len(entries)} entries for {q} inputs. Give one, or {q}.")
    radii = [positive(entry, "degree") for entry in entries]
    require_within(max(radii), MAX_DEGREE, "frequencies per input", "Choose a lower `degree`.")
    tidy = tuple(int(radius) if radius.is_integer() else radius for radius in radii)
    return tidy[0] if len(set(tidy)) == 1 else tidy


def ellipsoid(radii: Sequence[float], even: Sequence[int] = ()) -> Ints:
    """The modes with sum (k_j / radius_j)^2 < 1."""
    modes = np.zeros((1, 0), int)
    room = np.ones(1)
    started = np.zeros(1, bool)  # whether a periodic entry is non-zero, which settles k against -k
    for j, radius in enumerate(radii):
        # Points on the surface are outside; the margin keeps rounding from admitting them.
        reach = np.ceil(radius * np.sqrt(np.maximum(room - 16 * EPS, 0))).astype(int) - 1
        low = np.where(started & (j not in even), -reach, 0)
        counts = np.maximum(reach - low + 1, 0)
        least_size = counts.sum() * (1 if even else 2) - 1
        require_within(least_size, MAX_COEFFICIENTS, "coefficients", "Choose a lower `degree`.")
        parent = np.repeat(np.arange(len(modes)), counts)
        k = np.arange(len(parent)) - np.repeat(np.cumsum(counts) - counts - low, counts)
        modes = np.column_stack([modes[parent], k])
        room = room[parent] - (k / radius) ** 2
        started = started[parent] | ((k != 0) & (j not in even))
    return modes


def degree_for(size: float, q: int, halvings: int = 0) -> float:
    """The degree at which H_N has about `size` coefficients, by the volume of a ball.

    Each interval input, and a symmetry, halves their number.
    """
    return (size * 2**halvings * math.gamma(q / 2 + 1) / math.pi ** (q / 2)) ** (1 / q)


def canonical(modes: Ints, even: Sequence[int] = ()) -> tuple[Ints, Ints]:
    """The kept one of each mode's mirror images, and -1 where that conjugates psi, else 1.

    It is the one with no negative interval entry, whose first non-zero periodic entry is positive.
    """
    periodic = _periodic(modes, even)
    sign = np.ones(len(modes), int)
    if periodic.size:
        sign[periodic[np.arange(len(modes)), (periodic != 0).argmax(axis=1)] < 0] = -1
    kept = modes * sign[:, None]
    for j in even:
        kept[:, j] = np.abs(kept[:, j])
    return kept, sign


def _periodic(modes: Ints, even: Sequence[int]) -> Ints:
    return np.delete(modes, list(even), axis=1) if even else modes


def unique_modes(modes: Ints) -> tuple[Ints, Ints]:
    """The distinct rows in falling order, so that zero is last, and each row's place among them."""
    first, place = group_rows(modes, np.lexsort(modes.T[::-1])[::-1])
    return modes[first], place


class Space:
    """The span of `modes`, even in the angles `even`.

    `symmetry` keeps only the functions that are even, or odd, when every periodic input changes
    sign. `degree` is set when the modes are all those of a sphere or an ellipsoid.
    """

    def __init__(
        self,
        modes: Ints,
        even: Sequence[int] = (),
        symmetry: Symmetry = None,
        degree: float | tuple[float, ...] | None = None,
    ) -> None:
        if symmetry not in (None, "even", "odd"):
            raise InputError(f"`symmetry` must be 'even' or 'odd', not {symmetry!r}.")
        if symmetry and len(even) == modes.shape[1]:
            raise InputError("`symmetry` mirrors the periodic inputs, and there are none.")
        self.even, self.symmetry, self.degree = tuple(even), symmetry, degree
        modes = unique_modes(canonical(modes, even)[0])[0]
        has_sine = np.asarray(_periodic(modes, even).any(axis=1))
        if symmetry == "odd":
            modes, has_sine = modes[has_sine], has_sine[has_sine]
            if not len(modes):
                raise InputError("The only odd function of this degree is 0. Raise `degree`.")
        self.modes = frozen(modes)
        kept = np.empty((len(modes), 2), bool)
        kept[:, 0], kept[:, 1] = symmetry != "odd", symmetry != "even" and has_sine
        # Where each coefficient stands among the (cosine, sine) pairs of the modes.
        self.slots = frozen(kept.ravel().nonzero()[0])

    @classmethod
    def of(
        cls,
        domain: Domain,
        degree: Degree | None = None,
        *,
        frequencies: Any = None,
        symmetry: Symmetry = None,
    ) -> Space:
        """The paper's H_N, |k| < `degree`; or the span of the constant and `frequencies`.

        For one column with several periods, a flat list gives those harmonics of each period.
        """
        if (degree is None) == (frequencies is None):
            raise InputError("Give either `degree` or `frequencies`, and not both.")
        if degree is None:
            if len(domain.columns) == 1 and as_floats(frequencies, "`frequencies`").ndim < 2:
                frequencies = np.kron(np.eye(domain.q), read_frequencies(frequencies, 1))
            modes = read_frequencies(frequencies, domain.q)
            return cls(np.vstack([modes, np.zeros(domain.q, int)]), domain.even, symmetry)
        radii = read_degree(degree, domain.q)
        modes = ellipsoid(np.broadcast_to(radii, domain.q).tolist(), domain.even)
        return cls(modes, domain.even, symmetry, radii)

    def __repr__(self) -> str:
        return f"<Space: {self.size} coefficients, frequencies up to {self.extent}>"

    @property
    def q(self) -> int:
        """The number of angles."""
        return self.modes.shape[1]

    @property
    def size(self) -> int:
        """The number of real coefficients."""
        return len(self.slots)

    @cached_property
    def extent(self) -> tuple[int, ...]:
        """The largest |k_j| of each input."""
        return tuple(np.abs(self.modes).max(axis=0).tolist())

    @property
    def constant(self) -> int | None:
        """The index of the constant's coefficient, if the space has one."""
        return None if self.modes[-1].any() else self.size - 1

    @cached_property
    def frequencies(self) -> Ints:
        """The mode of each coefficient, (size, q)."""
        return self.modes[self.slots // 2]

    @cached_property
    def slot_index(self) -> slice | Ints:
        """`slots`, as a slice where it can be one, since that copies nothing."""
        return slice(self.size) if self.slots[-1] == self.size - 1 else self.slots

    @cached_property
    def by_input(self) -> list[tuple[Ints, Ints]]:
        """For each input, the distinct k_j and each mode's place among them."""
        return [np.unique(column, return_inverse=True) for column in self.modes.T]

    @cached_property
    def mirrors(self) -> Ints:
        """Every way to flip the signs of interval inputs, as rows of 1 and -1."""
        return np.array(
            list(product(*[(1, -1) if j in self.even else (1,) for j in range(self.q)]))
        )

    @cached_property
    def mean_squares(self) -> Floats:
        """The mean square of each basis function over the torus. They are orthogonal."""
        waving = self.frequencies != 0
        periodic = _periodic(waving, self.even).any(axis=1)
        return 0.5 ** (periodic + waving[:, list(self.even)].sum(axis=1))

    def sobolev_variances(self, order: float, mean: bool = True) -> Floats:
        """The v for which the squared Sobolev norm is the sum of coefficient^2 / v."""
        squares = np.einsum("ij,ij->i", self.modes, self.modes)[self.slots // 2]
        variances = (1.0 + squares) ** -order / self.mean_squares
        return variances if mean else np.where(squares > 0, variances, np.inf)

    def amplitudes(self, coefficients: Floats) -> Complexes:
        """One complex number for each mode: its cosine coefficient - i * its sine coefficient."""
        pairs = np.zeros(2 * len(self.modes))
        pairs[self.slot_index] = coefficients
        return pairs.view(complex).conj()

    def coefficients(self, amplitudes: Complexes) -> Floats:
        """The inverse, and the adjoint, of `amplitudes`."""
        return np.conj(amplitudes, dtype=complex).view(float)[self.slot_index]

    def derivative(self, axis: int) -> tuple[Space, csr_array]:
        """The space of the derivatives, and the matrix that takes coefficients to theirs.

        The variable is the angle of a periodic input, and cos(theta) for an interval input.
        """
        from scipy.sparse import csr_array  # predicting never needs it

        k = self.frequencies[:, axis]
        sine = self.slots % 2
        if axis in self.even:
            # Chebyshev: T_k' = 2k (T_{k-1} + T_{k-3} + ...), with T_0 counted half.
            counts = (k + 1) // 2
            source = np.repeat(np.arange(self.size), counts)
            step = np.arange(len(source)) - np.repeat(np.cumsum(counts) - counts, counts)
            modes, sine = self.frequencies[source], sine[source]
            modes[:, axis] -= 2 * step + 1
            factors = k[source] * np.where(modes[:, axis] == 0, 1.0, 2.0)
        else:
            source = np.flatnonzero(k)
            modes, sine = self.frequencies[source], 1 - sine[source]
            factors = k[source] * np.where(sine, -1.0, 1.0)
        distinct, place = unique_modes(np.vstack([modes, np.zeros(self.q, int)]))
        image = Space(distinct, self.even)
        target = np.searchsorted(image.slots, 2 * place[:-1] + sine)
        return image, csr_array((factors, (target, source)), shape=(image.size, self.size))

    def means(self) -> Floats:
        """The mean of each basis function over the domain, in the user's x."""
        k = self.frequencies
        means = (~np.delete(k, self.even, axis=1).any(axis=1)).astype(float)
        for column in k.T[list(self.even)]:
            means *= np.divide(1, 1 - column**2, out=np.zeros(self.size), where=column % 2 == 0)
        return means

    def paper_grid(self, factor: float = 3) -> tuple[int, ...]:
        """Points per input of the grid of Remark 3.5: `factor` times the degree."""
        radii = np.add(self.extent, 1) if self.degree is None else self.degree
        return tuple(math.ceil(factor * radius) for radius in np.broadcast_to(radii, self.q))


def read_frequencies(frequencies: Any, q: int) -> Ints:
    modes = as_floats(frequencies, "`frequencies`")
    if q == 1 and modes.ndim < 2:
        modes = modes.reshape(-1, 1)
    whole = np.isfinite(modes).all() and (modes == np.rint(modes)).all()
    if modes.ndim != 2 or modes.shape[1] != q or not modes.size or not whole:
        example = [1, 2, 3] if q == 1 else np.eye(q, dtype=int)[:2].tolist()
        raise InputError(f"`frequencies` must list whole numbers, {q} for each term, as {example}.")
    require_within(np.abs(modes).max(), MAX_DEGREE, "cycles per period", "List lower ones.")
    require_within(2 * len(modes), MAX_COEFFICIENTS, "coefficients", "List fewer `frequencies`.")
    return modes.astype(int)


def coefficient_places(space: Space, modes: Ints) -> Ints:
    """Where the cosine and the sine of each canonical mode stand in `space`, or -1."""
    distinct, place = unique_modes(np.concatenate([space.modes, modes]))
    table = np.full((len(distinct), 2), -1)
    table[place[space.slots // 2], space.slots % 2] = np.arange(space.size)
    return table[place[len(space.modes) :]]
