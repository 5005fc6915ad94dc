"""From a fit to a network, with its certificate carried over (Remark 3.6)."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.networks.periodic.activations import Activation, ActivationLike, read_activation
from mintorus.networks.periodic.network import MOST_SIZE, PeriodicNetwork, plain_waves
from mintorus.results.fit import Fit
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import positive
from mintorus.torus.polynomial import TrigPolynomial

if TYPE_CHECKING:
    from mintorus.certificates.certificate import Certificate

DEFAULT_TOL = 1e-6  # of half the range of y
OF_THE_SAMPLES = ("period", "correlated_noise")  # findings that a certificate must heed


def network(
    fit: Fit,
    activation: ActivationLike = "smooth-relu",
    *,
    tol: float | None = None,
    size: int | None = None,
) -> Fit:
    """Turn a polynomial fit into a network with one hidden layer: the paper's G_N(phi, T).

    Parameters
    ----------
    fit : Fit
        A polynomial fit, or a network that this function made.
    activation : str, Activation, callable, TrigPolynomial or Fit, default "smooth-relu"
        "smooth-relu", "cosine", a function of period 2 pi, or a model in one periodic input.
    tol : float, optional
        How far the network may be from the polynomial, in the units of y. The least N that is
        so close is chosen. By default 1e-6 of half the range of y.
    size : int, optional
        N, at most 1,000, in place of `tol`. Each wave gets 2N + 1 units.

    Returns
    -------
    Fit
        Its `model` is the network, and its `findings` give `units`, the `deviation` from the
        polynomial, and whether that is `proven`. If so, a certificate of `fit` is proved again.

    Examples
    --------
    >>> import mintorus as mt
    >>> fit = mt.fit(mt.Samples([0, 120, 240], [2, -1, -1], period=360), "exact", degree=2)
    >>> net = mt.network(fit, "cosine")
    >>> print(net.model.units, net(60).round(6))
    3 1.0
    """
    if not isinstance(fit, Fit):
        raise InputError(f"A network is made from a fit, not from {type(fit).__name__}.")
    fit.samples.require_plain("A network")
    if fit.trend:
        raise InputError("A periodic network cannot hold a trend. Fit with `trend=False`.")
    if tol is not None and size is not None:
        raise InputError("`tol` chooses the size. Give either it or `size`, and not both.")
    T = fit.model.polynomial if isinstance(fit.model, PeriodicNetwork) else fit.polynomial
    phi = read_activation(activation)
    if size is None:
        allowed = DEFAULT_TOL * fit.samples.scale if tol is None else positive(tol, "tol")
        model = smallest_network(T, phi, allowed)
    else:
        model = PeriodicNetwork(T, phi, size)
    found = as_fit(model, fit, "network", f"It stands in for a {fit.estimator} fit.")
    if (proved := fit.certificate) is not None and phi.proven:
        again = found.certify(*proved.classes, **proved.assumptions.keywords)
        return replace(found, certificate=again)
    return found


def smallest_network(
    polynomial: TrigPolynomial, phi: Activation, tol: float, most_miss: float = math.inf
) -> PeriodicNetwork:
    """The first whose deviation is within `tol`. The miss need not fall at every step."""
    total, least = np.abs(plain_waves(polynomial)[1]).sum(), math.inf
    allowed = min(most_miss, tol / total if total else math.inf)
    for size in range(1, MOST_SIZE + 1):
        progress.report("choosing the network's size", size, MOST_SIZE)
        if phi.miss(size, allowed) > allowed:
            continue
        model = PeriodicNetwork(polynomial, phi, size)
        if model.deviation <= tol:
            return model
        least = min(least, model.deviation)
        if model.rounding > tol:
            break
    else:
        least = min(least, phi.miss(MOST_SIZE) * total)
    raise InputError(
        f"No network with this activation comes within {tol:.3g} of the polynomial; those tried "
        f"came within {least:.3g}. Give `size`, allow more, or use a smoother activation."
    )


def as_fit(model: PeriodicNetwork, source: Fit, estimator: str, remark: str) -> Fit:
    phi = model.activation
    claim = "is proved to be" if phi.proven else "is estimated to be"
    note = (
        f"The network has {model.units:,} units, and {claim} within {model.deviation * 1.005:.3g} "
        f"of its polynomial. {remark}"
    )
    return Fit(
        model,
        source.samples,
        estimator=estimator,
        status=source.status if source.failed else "constructed",
        settings={"activation": phi.name, "size": int(model.size)},
        findings={"units": model.units, "deviation": model.deviation, "proven": phi.proven}
        | {name: source.findings[name] for name in OF_THE_SAMPLES if name in source.findings},
        notes=(note,),
    )


@dataclass(frozen=True)
class CarriedCertificate:
    """Remark 3.6: each bound on a polynomial's error, plus the network's deviation from it.

    Attributes
    ----------
    certificate : Certificate
        The polynomial's.
    deviation : float
        A bound on |network - polynomial|. It is in the units of y, as are all the bounds.
    """

    certificate: Certificate
    deviation: float

    @property
    def training_error(self) -> float:
        """A bound on the network's largest error at the samples."""
        return self.certificate.training_error + self.deviation

    @property
    def worst_case(self) -> float:
        """A bound on |f - network| over the whole domain."""
        return self.certificate.worst_case + self.deviation

    def error_bound(self, x: ArrayLike) -> Floats:
        """A bound on |f(x) - network(x)|.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units, with the inputs along the last axis.

        Returns
        -------
        ndarray or float
        """
        return self.certificate.error_bound(x) + self.deviation

    def paper_bound(self, x: ArrayLike) -> Floats:
        """(3.15) for the network, if the polynomial meets (3.14).

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units, with the inputs along the last axis.

        Returns
        -------
        ndarray or float
        """
        return self.certificate.paper_bound(x) + self.deviation


def carry_over(certificate: Certificate, net: Fit) -> CarriedCertificate:
    """The bounds on a network that follow from its polynomial's certificate (Remark 3.6).

    Parameters
    ----------
    certificate : Certificate
        Of a polynomial fit.
    net : Fit
        What `network` made of that fit, with an activation whose deviation is proven.

    Returns
    -------
    CarriedCertificate
    """
    model, certified = getattr(net, "model", None), getattr(certificate, "model", None)
    if not (isinstance(model, PeriodicNetwork) and isinstance(certified, TrigPolynomial)):
        raise InputError("Give a polynomial fit's certificate, and then mt.network(fit).")
    if not model.activation.proven:
        raise InputError(
            "This network's deviation is only an estimate. Give its activation as "
            "mt.Activation(phi, slope=...), or as a polynomial."
        )
    apart = np.abs((certified - model.polynomial).amplitudes).sum()  # zero for the same fit
    return CarriedCertificate(certificate, model.deviation + float(apart))
