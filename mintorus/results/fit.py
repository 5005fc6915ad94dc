"""The record of a fitted model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, frozen
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mintorus.certificates.certificate import Certificate
    from mintorus.runtime.disk import FilePath

# optimal      the constraints hold, and a proven bound closes the gap to the tolerance
# feasible     the constraints hold, and no such proof was found
# inaccurate   the tolerance was missed
# stopped      the solver reached a limit of time or iterations
# constructed  given by a formula, with nothing minimised
# local        the best that a search of a problem that is not convex found
Status = Literal["optimal", "feasible", "inaccurate", "stopped", "constructed", "local"]


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A model, the samples it was fitted to, and how. Call it for values in the user's units.

    `lower_bound` is proven: no feasible model has a better objective. `grid_violation` bounds how
    far inequalities stated on a grid are broken between its nodes. `settings` are what the
    estimator was given or chose, and `findings` what it measured; both are plain JSON.
    """

    model: Any
    samples: Samples
    estimator: str
    status: Status
    settings: Mapping[str, Any] = field(default_factory=dict)
    degree: float | tuple[float, ...] | None = None
    solver: str | None = None
    solver_reason: str | None = None
    objective: float | None = None
    lower_bound: float | None = None
    grid_violation: float | None = None
    findings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    spread: Any = None
    certificate: Certificate | None = None

    def __call__(self, x: Any) -> Floats:
        return self.model(x)

    @property
    def polynomial(self) -> TrigPolynomial:
        if not isinstance(self.model, TrigPolynomial):
            raise InputError(f"This fit is a {self.model.kind} model, not one polynomial.")
        return self.model

    @property
    def optimal(self) -> bool:
        return self.status == "optimal"

    @property
    def failed(self) -> bool:
        """Whether the solver missed its tolerance or stopped at a limit."""
        return self.status in ("inaccurate", "stopped")

    @cached_property
    def residuals(self) -> Floats:
        """y less the fit, at the samples."""
        return frozen(self.samples.y - self.model.at_angles(self.samples.angles))

    @property
    def training_error(self) -> float:
        return float(np.abs(self.residuals).max())

    def certify(self, *classes: Any, **assumed: Any) -> Certificate:
        """Prove bounds on the error, from `noise` and `w_star`, `slope` or model classes."""
        from mintorus.certificates.certificate import Functional, certify

        functional = None
        if isinstance(self.degree, int | float):
            # (3.14) is a theorem only about the minimiser over all of H_N, from values alone.
            restricted = "symmetry" in self.settings or self.samples.observations
            minimised = self.estimator == "regularized" and not restricted
            names = ("weight", "grid_factor", "slack", "tol") if minimised else ()
            options = {name: self.settings[name] for name in names if name in self.settings}
            functional = Functional(self.degree, minimised=minimised, **options)
        return certify(self.model, self.samples, *classes, functional=functional, **assumed)

    def prediction_interval(self, x: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """An estimate of where a new observation at `x` falls. It is not a guarantee."""
        from mintorus.gp.spread import prediction_interval

        return prediction_interval(self.spread, self.model, self.samples, x, level)

    def suggest(self, k: int = 1, certificate: Certificate | None = None) -> Floats:
        """The next `k` points to sample, where the error may be largest."""
        from mintorus.results.suggestions import suggest

        return suggest(self, k, certificate)

    def save(self, path: FilePath) -> None:
        """Write the model file, from which `mt.load` restores the fit."""
        from mintorus.files.model import save

        save(self, path)

    def plot(self, path: FilePath | None = None, **options: Any) -> Figure:
        """Draw the fit, and write the picture to `path` if given."""
        from mintorus.plots import plot

        return plot(self, path, **options)

    def summary(self) -> dict[str, Any]:
        """What `print(fit)` says, as plain JSON values."""
        from mintorus.results.summary import summarize

        return summarize(self)

    def __repr__(self) -> str:
        from mintorus.results.summary import as_text

        return as_text(self.summary())

    def _repr_html_(self) -> str:
        from mintorus.results.summary import as_html

        return as_html(self.summary())
