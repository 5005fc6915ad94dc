"""From the end of the search to the numbers in the statement, in the user's units."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from mintorus.gp import diagnostics
from mintorus.gp.default import Assumptions, search, with_room
from mintorus.gp.design import embedding
from mintorus.gp.findings import symmetries, warp
from mintorus.gp.inference import Inference
from mintorus.gp.members import WarpedMember
from mintorus.gp.outliers import unusual_rows
from mintorus.gp.posterior import Posterior
from mintorus.gp.record import forecasts
from mintorus.gp.record import system as record
from mintorus.gp.record.terms import SideTerm
from mintorus.gp.selection import ENOUGH_ROWS
from mintorus.gp.warp import WarpedNoise
from mintorus.gp.waves import FREE, Constant
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.threads import blas_threads
from mintorus.torus.frequencies import Space
from mintorus.torus.samples import Samples

# Coefficients added for each row that breaks a hard bound, so that the fit can bend near it alone.
ROOM_PER_ROW = 16


class Weights(NamedTuple):
    space: Space
    basis: csr_array  # the coefficients of each polynomial phi_i; the constant is the last
    variances: Floats  # of their weights; infinite for the constant
    rows: Ints  # the samples that are fitted
    sigmas: list[Floats]  # of the rows of each batch
    inference: Inference
    findings: dict[str, Any]
    notes: tuple[str, ...]
    system: record.System | None  # the misfit, of a record, or of very many rows
    effect_errors: Floats


def choose_weights(samples: Samples, assumed: Assumptions, bounds: list[float | None]) -> Weights:
    """Search for a model. Its space leaves room to meet the hard `bounds` on each batch."""
    found, ignored = search(samples, assumed)
    best, data, rivals = found.best, found.data, tuple(found.rivals())
    with blas_threads(min(best.design.shape)):
        if assumed.is_series(data):
            diagnostics.require_determined(best)
        outliers = tuple(sorted([*unusual_rows(best), *ignored]))
        warped = WarpedMember(best) if isinstance(best.model.noise, WarpedNoise) else None
        error = math.hypot(
            diagnostics.leave_one_out(best), warped.truncation.std() if warped else 0
        )
        inference = Inference(
            best.model, rivals, error, outliers, ignored, assumed.sign >= 0, data.stretched
        )
        findings = diagnostics.noise_findings(best) | {
            "symmetries": symmetries(best, rivals, assumed)
        }
        findings.update(forecasts.findings(best), **warp(best.model))
        notes = tuple(diagnostics.notes(best, ignored, bounds[0], assumed.space is not None))
        notes += tuple(forecasts.notes(best))
        if assumed.space is None and (broken := _rows_past(bounds, best)):
            best = with_room(best, ROOM_PER_ROW * broken, assumed.group(samples))
    sigmas = data.split(data.scale * np.sqrt(best.solver.noise))
    space, basis, variances, system = _polynomials(best, assumed)
    if warped:
        space, basis, variances, sigmas = _about_inverse(warped, assumed, space, basis, variances)
    rows, doubts = data.sampled.index, record.effects(best)[1]
    return Weights(
        space, basis, variances, rows, sigmas, inference, findings, notes, system, doubts
    )


def _rows_past(bounds: list[float | None], posterior: Posterior) -> int:
    """How many rows the fit misses by more than their batch's bound."""
    if all(bound is None for bound in bounds):
        return 0
    data, fitted = posterior.data, posterior.design.forward(posterior.weights)
    errors = data.split(data.scale * np.abs(data.values - fitted))
    return int(sum((e > b).sum() for e, b in zip(errors, bounds, strict=True) if b is not None))


def _polynomials(
    posterior: Posterior, assumed: Assumptions
) -> tuple[Space, csr_array, Floats, record.System | None]:
    used, basis = posterior.polynomials()
    space = assumed.space or _with_degree(used, assumed)
    basis = embedding(used, space) @ basis
    variances = posterior.data.scale**2 * posterior.prior
    for term, span in zip(posterior.model.terms, posterior.spans, strict=True):
        if isinstance(term, Constant):
            variances[span] = np.inf
        elif isinstance(term, SideTerm):
            variances[span] = 0
    (free,) = np.nonzero(np.isinf(variances))
    order = np.r_[np.flatnonzero(np.isfinite(variances) & (variances > 0)), free]
    # Limits and a warp weigh each row anew, so they need the rows themselves.
    is_long = len(posterior.data) > ENOUGH_ROWS and not (posterior.formed or assumed.constrained)
    is_long &= not isinstance(posterior.model.noise, WarpedNoise)
    reduced = is_long or record.is_record(posterior.model)
    system = record.system(posterior, order, free) if reduced else None
    return space, basis[:, order], variances[order], system


def _about_inverse(
    member: WarpedMember, assumed: Assumptions, used: Space, basis: csr_array, variances: Floats
) -> tuple[Space, csr_array, Floats, list[Floats]]:
    """The warped model's fit is one more column. The others bend it, if constraints ask them to."""
    (space, fitted), data, posterior = member.series, member.data, member.posterior
    # Weights that came from each row's own value would favour the rows that fell low.
    slopes = member.slopes(member.mean_at(data.samples.angles[data.sampled.index]))
    missed = member.truncation**2
    noise = data.scale**2 * posterior.solver.noise / slopes**2 + missed + missed.mean()
    column = (fitted - data.offset * (np.arange(space.size) == space.constant)) / data.scale
    basis = csr_array(hstack([csr_array(column[:, None]), embedding(used, space) @ basis]))
    variances = np.r_[FREE * data.scale**2, variances]
    return _with_degree(space, assumed), basis, variances, [np.sqrt(noise)]


def _with_degree(space: Space, assumed: Assumptions) -> Space:
    """`space`, with the least degree N_j of each input for which every |k_j| < N_j."""
    degree = tuple(n + 1 for n in space.extent)
    return Space(space.modes, space.even, assumed.parity, degree[0] if len(degree) == 1 else degree)
