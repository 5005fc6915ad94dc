"""What a fit knows of its own error: intervals, estimates and draws."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.results.estimate import Estimate
from mintorus.results.fitted import Fitted
from mintorus.results.slip import Slip
from mintorus.results.uncertainty import estimated_by, proved_by
from mintorus.torus.beside import Sites
from mintorus.torus.model import Band, Uncertainty
from mintorus.torus.polynomial import TrigPolynomial

if TYPE_CHECKING:
    import pandas as pd

    from mintorus.certificates.certificate import Certificate
    from mintorus.gp.inference import Inference
    from mintorus.results.error_bars import ErrorBars
    from mintorus.torus.calculus.series import Form
    from mintorus.torus.functionals import LinearFunctional


@dataclass(frozen=True, eq=False, repr=False)
class Inferred(Fitted):
    """Error bars come from the `inference` of a default fit, and bounds from a `certificate`."""

    inference: Inference | None = None
    certificate: Certificate | None = None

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
        limits = self.settings.get("limits") if new_at_level is None else None  # noise passes them
        return replace(estimate, value=self._shown(x, estimate.value), limits=limits)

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
        remainder = self.findings.get("trend_remainder", 0.0)
        found, slip = self.findings.get("period"), None
        if found:
            error = found["standard_error"] / found["period"]
            slip = Slip(self.polynomial, self.beside, self.samples, error)
        return ErrorBars(self.polynomial, self.inference.predictive(samples), remainder, slip)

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
        if level is None and not self.has_error_bars:
            return None
        return estimated_by(self.prediction_interval, level)

    def _uncertainty_of_part(
        self, certificate: Certificate | None, level: float | None = None, with_trend: bool = False
    ) -> Uncertainty | None:
        """As `uncertainty`, but unwrapped and at the mean side terms. Only time brings a slip."""
        plain = self.beside is None and "period" not in self.findings
        if plain or certificate or (self.certificate and level is None) or not self.has_error_bars:
            return self.uncertainty(certificate, level)
        bars = self.error_bars if with_trend else replace(self.error_bars, slip=None)

        def band(x: ArrayLike, level: float) -> Band:
            beside = self._beside(x, None, None) if with_trend else None
            return bars.at(x, level, beside).interval(level)

        return estimated_by(band, level)
