"""The result of fitting: `Fitted` gives its values, `Inferred` its error bars, and `Fit` the rest.

The methods import what they need when they are called, so that loading a model and predicting
wait for neither SciPy nor Matplotlib.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Never

from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.results import summary
from mintorus.results.inferred import Inferred
from mintorus.results.record import describe_record
from mintorus.runtime.arrays import Floats
from mintorus.runtime.disk import FilePath
from mintorus.torus.samples import Samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mintorus.certificates.certificate import Certificate
    from mintorus.certificates.interface import ModelClass


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Inferred):
    """A model, the samples it was fitted to, and how. Call it for values in the user's units.

    `fit`, `solve` and `load` return one, and it cannot be changed. It also has the attributes of a
    `Result`: `status`, `objective`, `lower_bound`, `solver` and `notes`.

    Attributes
    ----------
    model : TrigPolynomial or a network
        The fitted function.
    samples : Samples
        The data.
    estimator : str
        The estimator's name, or ``"custom"`` for a problem of the user's own.
    settings, findings : dict
        What the estimator was given or chose, and what it measured, as plain JSON values.
    degree : float, tuple of float or None
        N, if the polynomial's frequencies are all those with ``|k| < N``.
    certificate : Certificate or None
        The certificate that ``assume=`` asked for.

    Examples
    --------
    >>> import numpy as np, mintorus as mt
    >>> x = np.arange(0, 360, 20)
    >>> fit = mt.fit(mt.Samples(x, 2 + np.cos(np.radians(3 * x)), period=360))
    >>> print(fit([10, 370]).round(3))
    [2.866 2.866]
    """

    def certify(
        self,
        *classes: ModelClass,
        slope: ArrayLike | None = None,
        curvature: ArrayLike | None = None,
        rms: Sequence[Any] | None = None,
        degree: ArrayLike | None = None,
        sobolev: Sequence[float] | None = None,
        w_star: float | None = None,
        symmetry: str | None = None,
        about: ArrayLike | None = None,
        noise: float | None = None,
        derivative_noise: float | None = None,
        sigma: ArrayLike | None = None,
        confidence: float | None = None,
        effort: float = 1,
        **unknown: Never,
    ) -> Certificate:
        """Prove how far the fit can be from the true function f, from what you know.

        Give at least one of `slope`, `curvature`, `rms`, `degree`, `sobolev` and `w_star`. Give
        either `noise`, for bounds that are certain, or `sigma`, for bounds that hold with a stated
        probability. Take them from what you know of f and the instrument, not from these samples.

        Parameters
        ----------
        *classes : ModelClass
            The same assumptions as values, such as `mt.SlopeBound(0.3)`.
        slope : float or sequence of float, optional
            |df/dx| is at most this, in units of y per unit of x: one number, or one for each input.
        curvature : float or sequence of float, optional
            |d2f/dx2| is at most this, in units of y per unit of x squared.
        rms : (int, float or sequence of float), optional
            (order, bound): the root mean square of the derivative of that order, along each input,
            is at most the bound, in your units. It says nothing of the mean of f.
        degree : float or sequence of float, optional
            f is a polynomial with |k| < `degree`, as for a fit: harmonics up to the 8th need 9.
        sobolev : (float, float), optional
            (order, radius): a bound on the Sobolev norm, which is per radian and counts the mean.
        w_star : float, optional
            The sum over the inputs of sup |df/dtheta| is at most this, per radian.
        symmetry : {"even", "odd"}, optional
            f(2 about - x) is f(x), or -f(x), with all periodic inputs reflected at once.
        about : float or sequence of float, default 0
            The place of that mirror, in the units of x.
        noise : float, optional
            A hard bound on the error of every sample, in the units of y. It is 0 for exact values.
        derivative_noise : float, optional
            The same for observed derivatives, which are left out without one.
        sigma : float, array_like or True, optional
            The errors are independent and Gaussian, with mean 0 and at most this standard
            deviation, in the units of y: one number, one for each sample, or True for the samples'
            own. Observations other than the samples' values are then left out.
        confidence : float, default 0.95
            With `sigma`, the least chance that the band holds f at all points at once.
        effort : float, default 1
            Multiplies the budget of the search for the worst case, a few seconds.
        **unknown
            Any other keyword is refused, with the list of those above.

        Returns
        -------
        Certificate
            Print it, or ask for `worst_case`, `band(x)`, `error_bound(x)`, `band_of(functional)`,
            `region(tolerance)` or `margin(tolerance)`.

        Raises
        ------
        AssumptionError
            If the samples refute an assumption. They can never confirm one.

        Examples
        --------
        >>> import numpy as np
        >>> import mintorus as mt
        >>> x = np.arange(0, 360, 10.0)
        >>> fit = mt.fit(mt.Samples(x, np.cos(np.radians(x)), period=360))
        >>> fit.certify(curvature=0.001, noise=0).worst_case < 0.02  # certain
        True
        >>> noisy = np.cos(np.radians(x)) + np.random.default_rng(0).normal(0, 0.01, 36)
        >>> cert = mt.fit(mt.Samples(x, noisy, period=360)).certify(degree=3, sigma=0.01)
        >>> cert.confidence, cert.radius < 0.012
        (0.95, True)
        """
        from mintorus.certificates.certificate import certify
        from mintorus.certificates.theorem import Functional

        if self.trend:
            raise InputError(
                "A certificate is about a periodic function, and this fit has a trend. If the "
                "function is periodic, fit with `trend=False`."
            )
        functional = None
        if isinstance(self.degree, int | float):
            # (3.14) is a theorem only about the minimiser over all of H_N, from values alone.
            restricted = "symmetry" in self.settings or self.samples.observations
            minimised = self.estimator == "regularized" and not restricted
            names = ("weight", "grid_factor", "slack", "tol") if minimised else ()
            options = {name: self.settings[name] for name in names if name in self.settings}
            functional = Functional(self.degree, minimised=minimised, **options)
        shapes = {"slope": slope, "curvature": curvature, "rms": rms, "degree": degree}
        shapes |= {"sobolev": sobolev, "w_star": w_star, "symmetry": symmetry, "about": about}
        errors = {"noise": noise, "derivative_noise": derivative_noise, "sigma": sigma}
        assumed: dict[str, Any] = (
            shapes | errors | {"confidence": confidence, "effort": effort} | unknown
        )
        found: dict[str, Any] = {
            "functional": functional,
            "correlated": "correlated_noise" in self.findings,
            "period_found": "period" in self.findings,
        }
        return certify(self.model, self.samples, *classes, **found, **assumed)

    def suggest(self, k: int = 1, certificate: Certificate | None = None) -> Floats:
        """Choose the next points to sample, where the error may be largest.

        Parameters
        ----------
        k : int, default 1
            How many points, up to 1,000.
        certificate : Certificate, optional
            Go by its error bound. Without one the posterior variance serves, and without that
            the distance to the nearest sample.

        Returns
        -------
        ndarray
            The points in the user's units, most useful first: (k,) for one input, else (k, q).
        """
        from mintorus.results.suggestions import most_informative, suggest

        self.samples.domain.require_unwound("`suggest`")
        if self.has_error_bars and not (certificate or self.certificate):
            return most_informative(self.error_bars.predictive, k)
        return suggest(self.model, self.samples, self._uncertainty_of_part(certificate), k)

    def save(self, path: FilePath) -> None:
        """Write the model file, from which `load` restores the fit.

        The file holds the samples too. It holds no certificate: `certify` proves one again.

        Parameters
        ----------
        path : str or path
            The file, by custom ending in .json. A failed write leaves an old one whole.
        """
        from mintorus.results.storage import write_model

        write_model(path, {each.name: getattr(self, each.name) for each in fields(self)})

    def plot(
        self,
        path: FilePath | None = None,
        *,
        certificate: Certificate | None = None,
        level: float | None = None,
        against: Samples | None = None,
        at: Mapping[Any, Any] | None = None,
        panels: str | Sequence[str] | None = None,
        title: str | None = None,
    ) -> Figure:
        """Draw the fit with its band, its residuals and its spectrum.

        A record, with a trend, correlated errors or several periods, is drawn against time with its
        forecast, above each period's shape, the trend and the residuals. Side terms and whole turns
        are taken off the samples.

        Parameters
        ----------
        path : str or path, optional
            A .png, .svg or .pdf file to write.
        certificate : Certificate, optional
            Draw its band. By default, that of the certificate which the fit carries, or else the
            95% prediction interval.
        level : float, optional
            Draw the prediction interval at this level.
        against : Samples, optional
            Samples that the fit has not seen, drawn as rings.
        at : dict, optional
            Inputs to hold fixed, such as ``{"psi": 60}``. One free input gives a curve, two give
            maps, and more give a curve along each through the lowest sample.
        panels : str or list of str, optional
            Some of "fit", "residuals" and "spectrum"; or "network", for a deep model's graph. A
            record also has "periods" and "trend".
        title : str, optional
            In place of the default title.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mintorus.results.pictures import draw

        return draw(self, path, certificate, level, against, at, panels, title)

    def summary(self) -> dict[str, Any]:
        """Gather what ``print(fit)`` says.

        Returns
        -------
        dict
            Plain JSON values, under the keys of ``mintorus fit --json``.
        """
        samples, inference = self.samples, self.inference
        return {
            "estimator": self.estimator,
            "settings": dict(self.settings),
            "solver": self.solver,
            "solver_reason": self.solver_reason,
            "status": self.status,
            "degree": list(self.degree) if isinstance(self.degree, tuple) else self.degree,
            **summary.describe_fit(self.model, samples, self.residuals, self.findings),
            **summary.describe_samples(samples),
            "objective": self.objective,
            "lower_bound": self.lower_bound,
            "training_error": self.training_error,
            "grid_violation": self.grid_violation,
            "leave_one_out_error": inference and inference.leave_one_out,
            "outlier_rows": inference and samples.rows[list(inference.outliers)].tolist(),
            **describe_record(self.beside, self.effects),
            "findings": dict(self.findings),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return summary.as_text(self.summary())

    def _repr_html_(self) -> str:
        return summary.as_html(self.summary())
