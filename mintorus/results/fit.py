"""A fitted model, and all that can be asked of it.

The methods import what they need when they are called, so that loading a model and predicting
wait for neither SciPy nor Matplotlib.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Never

from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.results import summary
from mintorus.results.estimate import Estimate
from mintorus.results.fitted import Fitted
from mintorus.results.record import describe_record
from mintorus.results.uncertainty import estimated_by, proved_by
from mintorus.runtime.arrays import Floats
from mintorus.runtime.disk import FilePath
from mintorus.runtime.plain import read_only
from mintorus.torus.beside import Sites
from mintorus.torus.model import Band, Uncertainty
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from mintorus.certificates.certificate import Certificate
    from mintorus.certificates.interface import ModelClass
    from mintorus.gp.inference import Inference
    from mintorus.results.error_bars import ErrorBars
    from mintorus.torus.calculus.series import Form
    from mintorus.torus.functionals import LinearFunctional


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Fitted):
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

    estimator: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    findings: Mapping[str, Any] = field(default_factory=dict)
    degree: float | tuple[float, ...] | None = None
    inference: Inference | None = None
    certificate: Certificate | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", read_only(self.settings))
        object.__setattr__(self, "findings", read_only(self.findings))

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

    def prediction_interval(
        self, x: ArrayLike, level: float = 0.95, covariates: Any = None, offsets: Any = None
    ) -> Band:
        """Estimate where a new observation falls. This is not a guarantee.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units.
        level : float, default 0.95
            The chance that the interval holds the observation.
        covariates, offsets : optional
            As when the fit is called.

        Returns
        -------
        lower, upper : ndarray
            The interval's ends at each point, in the units of y.
        """
        return self._at(x, level, covariates, offsets).interval(level)

    def _at(self, x: ArrayLike, new_at_level: float | None, *side: Any) -> Estimate:
        estimate = self.error_bars.at(x, new_at_level, self._beside(x, *side))
        return replace(estimate, value=self._shown(x, estimate.value))

    def confidence_interval(
        self, x: ArrayLike, level: float = 0.95, covariates: Any = None, offsets: Any = None
    ) -> Band:
        """Estimate where the function itself lies, without the noise. This is not a guarantee.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units.
        level : float, default 0.95
            The chance that the interval holds f, at each point by itself.
        covariates, offsets : optional
            As when the fit is called.

        Returns
        -------
        lower, upper : ndarray
            The interval's ends at each point, in the units of y.
        """
        return self.estimate_at(x, covariates, offsets).interval(level)

    def estimate_at(self, x: ArrayLike, covariates: Any = None, offsets: Any = None) -> Estimate:
        """Estimate the function's values, with its trend and side terms.

        Parameters
        ----------
        x, covariates, offsets
            As when the fit is called.

        Returns
        -------
        Estimate
            With a value and a standard error for each point.
        """
        return self._at(x, None, covariates, offsets)

    def estimate(self, functional: LinearFunctional) -> Estimate:
        """Estimate any linear functional of the periodic part of f, with its error bar.

        Parameters
        ----------
        functional : LinearFunctional
            `Values`, `Derivatives`, `Differences`, `Averages`, `Mean` or `FourierCoefficients`.

        Returns
        -------
        Estimate
            Its `value` and `standard_error` have the functional's shape.

        Examples
        --------
        >>> import mintorus as mt
        >>> fit = mt.fit(mt.read_samples("instances/butane.csv", period=360))
        >>> rise = fit.estimate(mt.Differences(120, reference=180))
        >>> lower, upper = rise.interval(level=0.95)
        >>> bool(lower < rise.value < upper)
        True
        """
        return self.error_bars.of(functional)

    def draws(self, count: int, seed: int | None = None) -> list[TrigPolynomial]:
        """Draw functions that the data allow, to put an error bar on any quantity.

        Parameters
        ----------
        count : int
            How many.
        seed : int, optional
            With one, the draws are the same each time.

        Returns
        -------
        list of TrigPolynomial
            Independent draws of the periodic part, from the posterior.
        """
        return self.error_bars.draws(count, seed)

    def coefficient_table(self, form: Form = "cosine-sine") -> pd.DataFrame:
        """Tabulate the polynomial's terms, with standard errors if the fit has error bars.

        Parameters
        ----------
        form : {"cosine-sine", "amplitude-phase"}, default "cosine-sine"
            As for `TrigPolynomial.coefficient_table`.

        Returns
        -------
        DataFrame
            That table. Each column of numbers has its standard error in one whose name ends in
            ``_error``, such as ``amplitude_error``.
        """
        if not self.has_error_bars:
            return self.polynomial.coefficient_table(form)
        return self.error_bars.coefficient_table(form)

    @property
    def has_error_bars(self) -> bool:
        """Whether the fit has a model of the noise, and enough samples for it."""
        return self.inference is not None and self.inference.suffices(self.samples)

    @cached_property
    def error_bars(self) -> ErrorBars:
        """The posterior behind every error bar. It is built from the samples when first used."""
        from mintorus.results.error_bars import ErrorBars

        if self.inference is None:
            raise InputError(
                "Error bars need a model of the noise, which only `estimator=smooth` learns. "
                "Fit with that, or certify this fit for a guaranteed band."
            )
        samples = self.samples
        if samples.value_period and self.beside:  # each value on the branch nearest to the fit
            fitted = self.model.at_angles(samples.angles) + self.beside(Sites.of(samples))
            samples = samples.with_values(fitted + self.residuals)
        return ErrorBars(self.polynomial, self.inference.predictive(samples))

    def uncertainty(
        self, certificate: Certificate | None = None, level: float | None = None
    ) -> Uncertainty | None:
        """The best account that the fit has of its error, as pictures and suggestions use it.

        Parameters
        ----------
        certificate : Certificate, optional
            One of this fit's. By default, the one that it carries.
        level : float, optional
            Asks for the prediction interval at this level, even if there is a certificate.

        Returns
        -------
        Uncertainty or None
            From the certificate; else from the 95% prediction interval; else None.
        """
        if certificate is not None and level is not None:
            raise InputError("A certified band has no `level`. Give a certificate, or a level.")
        if certificate is not None and getattr(certificate, "model", None) is not self.model:
            raise InputError("`certificate` must be this fit's own, from fit.certify(...).")
        if level is None and (proof := certificate or self.certificate):
            return proved_by(proof)
        return self._estimated(self.prediction_interval, level)

    def _estimated(self, band: Callable[..., Band], level: float | None) -> Uncertainty | None:
        interval = partial(band, level=0.95 if level is None else level)
        try:
            interval(self.samples.x[:1])
        except InputError:  # a bad level, too few samples, or no model of the noise
            if level is None:
                return None
            raise
        return estimated_by(interval, interval.keywords["level"])

    def _uncertainty_of_part(
        self, certificate: Certificate | None, level: float | None, with_trend: bool = False
    ) -> Uncertainty | None:
        """That of the periodic part, unwrapped and at the mean side terms."""
        if self.beside is None or certificate:
            return self.uncertainty(certificate, level)

        def band(x: ArrayLike, level: float) -> Band:
            beside = self._beside(x, None, None) if with_trend else None
            return self.error_bars.at(x, level, beside).interval(level)

        return self._estimated(band, level)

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
        return suggest(self.model, self.samples, self._uncertainty_of_part(certificate, None), k)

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
        from mintorus.plots import layout, record
        from mintorus.plots.scene import Scene

        of_fit_panel = [each is not None for each in (level, against, at)]
        if panels in ("network", ["network"], ("network",)):
            if not hasattr(self.model, "plot") or any(of_fit_panel) or certificate or title:
                raise InputError(
                    "`panels=network` draws a deep model's graph, and takes no other option."
                )
            return self.model.plot(path, self.samples)
        if panels and "fit" not in panels and any(of_fit_panel):
            raise InputError(
                "`level`, `against` and `at` change the fit panel. Add it to `panels`."
            )
        domain = self.samples.domain
        drifts = bool(self.trend or "correlated_noise" in self.findings)
        in_time = record.suits(self.samples, drifts, panels)
        in_time &= not (at or certificate or self.certificate)
        uncertainty = self._uncertainty_of_part(certificate, level, in_time)
        samples = self._adjusted(self.samples, in_time)
        against = None if against is None else self._adjusted(against, in_time)
        if in_time:
            parts = self.polynomial, self.trend, samples, self.estimator, uncertainty, against
            return record.plot(record.RecordScene(*parts), path, panels, title)
        domain.require_unwound("This picture")
        outliers = self.inference.outliers if self.inference else ()
        scene = Scene(self.model, samples, self.estimator, outliers, uncertainty, against, at)
        return layout.plot(scene, path, panels, title)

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
