"""Fully connected ReLU networks: the class of width W and depth L, and two exact constructions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mintorus.certificates.certificate import Certificate
from mintorus.certificates.classes import SlopeBound, WStarBall
from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, as_floats, frozen
from mintorus.runtime.checks import whole
from mintorus.torus.domain import Domain

CHUNK_ENTRIES = 2**18  # hidden values held at once, so that memory does not grow with the points
DEEPEST_SAWTOOTH = 50  # finer teeth fall between neighbouring doubles


class ReluNetwork:
    """A fully connected network: x -> ReLU(x A + b) for each hidden layer, then one affine output.

    Parameters
    ----------
    weights : sequence of array_like
        Each layer's A, with a row for each value that enters it, like the `coefs_` of
        scikit-learn's MLPRegressor.
    biases : sequence of array_like
        Each layer's b, like its `intercepts_`.

    Examples
    --------
    >>> import mintorus as mt
    >>> absolute = mt.ReluNetwork([[[1, -1]], [[1], [1]]], [[0, 0], [0]])
    >>> absolute([-2, 3])
    array([2., 3.])
    """

    def __init__(self, weights: Sequence[ArrayLike], biases: Sequence[ArrayLike]) -> None:
        self.weights = tuple(frozen(as_floats(A, "The weights")) for A in weights)
        self.biases = tuple(frozen(as_floats(b, "The biases")) for b in biases)
        if len(self.weights) < 2 or len(self.weights) != len(self.biases):
            raise InputError("Give weights and biases for each hidden layer and for the output.")
        leaving = 1
        for layer in reversed(range(len(self.weights))):
            A, b = self.weights[layer], self.biases[layer]
            if A.ndim != 2 or not A.size or A.shape[1] != leaving or b.shape != (leaving,):
                raise InputError(
                    f"Layer {layer} must pass on {leaving} values, so it needs weights of shape "
                    f"(n, {leaving}) and biases of shape ({leaving},), not {A.shape} and {b.shape}."
                )
            if not (np.isfinite(A).all() and np.isfinite(b).all()):
                raise InputError(f"Layer {layer} holds a NaN or an infinity. Correct it.")
            leaving = len(A)
        self._domain = Domain.of(leaving, period=1)  # only to read points as every model does

    def __repr__(self) -> str:
        size = f"width {self.width}, depth {self.depth}, {self.parameter_count:,} parameters"
        return f"<ReluNetwork: {size}>"

    @property
    def width(self) -> int:
        """W: the units in the widest hidden layer."""
        return max(map(len, self.biases[:-1]))

    @property
    def depth(self) -> int:
        """L: the number of hidden layers."""
        return len(self.biases) - 1

    @property
    def parameter_count(self) -> int:
        """With d inputs and full layers, (d + 1) W + (L - 1) W (W + 1) + W + 1."""
        return sum(array.size for array in self.weights + self.biases)

    def __call__(self, x: ArrayLike) -> Floats:
        """The values at some points.

        Parameters
        ----------
        x : array_like
            Its last axis runs over the inputs, and may be left out for one.

        Returns
        -------
        ndarray or float
        """
        points, shape = self._domain.points(x)
        pieces = np.array_split(points, len(points) * self.width // CHUNK_ENTRIES + 1)
        return np.concatenate([self._forward(piece) for piece in pieces]).reshape(shape)[()]

    def _forward(self, values: Floats) -> Floats:
        for A, b in zip(self.weights[:-1], self.biases, strict=False):
            values = np.maximum(values @ A + b, 0)
        return values @ self.weights[-1][:, 0] + self.biases[-1]

    def after(self, inner: ReluNetwork) -> ReluNetwork:
        """The composition x -> self(inner(x)).

        Parameters
        ----------
        inner : ReluNetwork
            Its output is this network's one input.

        Returns
        -------
        ReluNetwork
            The depths add, since two affine maps in a row are one.
        """
        A, b = self.weights[0], self.biases[0]
        if len(A) != 1:
            raise InputError(f"A network has one output, and this one takes {len(A)} inputs.")
        return ReluNetwork(
            [*inner.weights[:-1], inner.weights[-1] @ A, *self.weights[1:]],
            [*inner.biases[:-1], inner.biases[-1] @ A + b, *self.biases[1:]],
        )

    @classmethod
    def sawtooth(cls, depth: int) -> ReluNetwork:
        """2^`depth` teeth of height 1 on [0, 1].

        Each hat after the first doubles the teeth, so n hats make 2^(n-1). A first layer of two
        teeth, which takes four units, makes 2^n.

        Parameters
        ----------
        depth : int
            The number of hidden layers, from 1 to 50.

        Returns
        -------
        ReluNetwork
        """
        if whole(depth, "depth") > DEEPEST_SAWTOOTH:
            raise InputError(f"Doubles cannot resolve the teeth beyond `depth={DEEPEST_SAWTOOTH}`.")
        hat = cls._piecewise_linear([0, 0.5], [2, -4])
        network = cls._piecewise_linear([0, 0.25, 0.5, 0.75], [4, -8, 8, -8])
        for _ in range(depth - 1):
            network = hat.after(network)
        return network

    @classmethod
    def band_centre(cls, certificate: Certificate) -> ReluNetwork:
        """The centre of a slope band in one input, exactly: on [0, period], or on the interval.

        Between neighbouring samples the upper edge has one peak and the lower edge one trough. The
        centre's slope changes only at those, so the network has two units for each gap.

        Parameters
        ----------
        certificate : Certificate
            One that assumes a bound on the slope alone, such as `fit.certify(slope=0.3, noise=0)`.

        Returns
        -------
        ReluNetwork
            With one hidden layer.
        """
        slope, entry = _slope(certificate), certificate.domain.inputs[0]
        nodes = certificate.samples.x[:, 0]
        if entry.period:
            nodes = np.unique(nodes % entry.period)
            nodes = np.r_[nodes[-1] - entry.period, nodes, nodes[0] + entry.period]
        start = entry.interval[0] if entry.interval else 0.0
        level = float(certificate.centre(start))
        nodes = np.unique(nodes)
        if not slope or len(nodes) == 1:
            return cls._piecewise_linear([start], [0], level)
        lower, upper = certificate.band(nodes)
        middles = nodes[:-1] + np.diff(nodes) / 2
        troughs = middles - np.diff(lower) / (2 * slope)
        peaks = middles + np.diff(upper) / (2 * slope)
        knots = np.maximum(np.column_stack([troughs, peaks]).ravel(), start)
        return cls._piecewise_linear(knots, np.tile([slope, -slope], len(middles)), level)

    @classmethod
    def _piecewise_linear(
        cls, knots: ArrayLike, slope_changes: ArrayLike, level: float = 0
    ) -> ReluNetwork:
        """level + sum slope_change * ReLU(x - knot)."""
        weights = [np.ones((1, np.size(knots))), np.reshape(slope_changes, (-1, 1))]
        return cls(weights, [np.negative(knots), [level]])


def _slope(certificate: object) -> float:
    """The certificate's bound on |df/dx|, if that is all that it assumes."""
    if not isinstance(certificate, Certificate):
        raise InputError("Give a certificate, such as fit.certify(slope=0.3, noise=0.01).")
    (assumed, *others), domain = certificate.classes, certificate.domain
    if domain.q == 1 and not (others or certificate.confidence or certificate.data.mirror):
        if isinstance(assumed, SlopeBound):
            return assumed.size
        if isinstance(assumed, WStarBall) and not domain.even:
            return assumed.size / float(domain.per_radian[0])
    raise InputError(
        "The centre of a band is a broken line only for one input and a bound on the slope. "
        "Certify with `slope` and `noise` alone."
    )
