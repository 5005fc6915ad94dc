"""What the residuals say: the size of the error, and signs that the model does not suit."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtri, ndtri

from mintorus.errors import InputError
from mintorus.gp.members import Member
from mintorus.gp.noise import WhiteNoise
from mintorus.gp.posterior import Posterior
from mintorus.gp.record.forecasts import forecast_errors, optimism
from mintorus.gp.record.noise import CorrelatedNoise
from mintorus.gp.record.system import drifts, is_record
from mintorus.runtime.arrays import TAU, Floats, Ints
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.transforms import Points

FALSE_ALARM = 1e-4  # the chance of a note about data that suit the model
PROBES = 1000  # points at which the largest error is sought
SAME_ORBIT = 1e-5
CLEAN = 1e-6  # a scatter below this share of the data's is not worth a remark
FAR_ABOVE = 3.0  # times the stated sigma, or the scatter of neighbours
CORRELATED = 0.4  # between one residual and the next


def leave_one_out(posterior: Posterior) -> float:
    """The RMS of the leave-one-out errors, in the user's y.

    Under a symmetry a row can be predicted by its image, where a new point has none. So of each
    orbit only one point takes part.
    """
    data, count = posterior.data, len(posterior.data.sampled)
    if isinstance(posterior.model.noise, CorrelatedNoise):  # a row's neighbours would give it away
        square = np.mean(forecast_errors(posterior) ** 2) + optimism(posterior)
        return data.scale * float(np.sqrt(square))
    groups = [getattr(term, "group", None) for term in posterior.model.terms]
    if posterior.formed and any(groups):
        span = max(
            (s for s, g in zip(posterior.spans, groups, strict=True) if g),
            key=lambda s: posterior.prior[s].sum(),
        )
        weights = np.sqrt(posterior.prior[span]) * np.cos(np.arange(span.stop - span.start))
        marks = np.abs(posterior.design.rows()[:count, span] @ weights)  # alike along an orbit
        order = np.argsort(marks, kind="stable")
        starts = np.r_[True, np.diff(marks[order]) > SAME_ORBIT * marks.max()]
        angles = data.points.angles[order]
        leaders = angles[starts][np.cumsum(starts) - 1]
        kept = np.sort(order[np.abs(angles - leaders).max(axis=1) < SAME_ORBIT])
        if 2 < len(kept) < 0.9 * count and isinstance(noise := posterior.model.noise, WhiteNoise):
            noise = replace(noise, inflation=np.broadcast_to(noise.inflation, count)[kept])
            fewer = replace(data, batches=(data.sampled.take(kept), *data.batches[1:]))
            posterior, count = Posterior(replace(posterior.model, noise=noise), fewer), len(kept)
    errors = posterior.left_out()[:count]
    # The parameters have seen the row that is left out.
    factor = min(1 + len(posterior.model.parameters) / count, 1.5)
    return factor * data.scale * float(np.sqrt(np.mean(errors**2)))


def _variances(member: Member, angles: Floats) -> Floats:
    return member.moments(partial(Evaluation, sites=Points(angles), uses=1))[1]


def noise_findings(posterior: Posterior) -> dict[str, Any]:
    """The standard deviation of a typical sample, and chi-squared against the stated sigma."""
    data = posterior.data
    noise = posterior.model.noise
    level = data.scale * float(np.sqrt(np.median(noise.of_new_samples(data, data.values))))
    chi_squared = None
    if data.samples.sigma is not None:
        scores = _residuals(posterior) / data.samples.sigma[data.sampled.index]
        chi_squared = float(scores @ scores / max(_freedom(posterior), 1))
    return {"noise_level": level, "reduced_chi_squared": chi_squared}


def _residuals(posterior: Posterior) -> Floats:
    data = posterior.data
    fitted = posterior.model.noise.inverse(posterior.design.forward(posterior.weights), 0.0)
    return data.scale * (data.values - fitted)[: len(data.sampled)]


def _freedom(posterior: Posterior) -> float:
    return float(posterior.one_minus_leverage[: len(posterior.data.sampled)].sum())


def require_determined(posterior: Posterior) -> None:
    """Refuse a least-squares series that the samples leave free to swing across a gap."""
    samples = posterior.data.samples
    if samples.domain.wound:  # most of its torus is never visited
        return
    angles = np.random.default_rng(0).uniform(0, TAU, (PROBES, samples.q))
    member = Member(posterior)
    variances = _variances(member, angles)
    swing, span = 2 * np.sqrt(variances.max()), np.ptp(posterior.data.sampled.values)
    if swing > span * posterior.data.scale > 0 and variances.max() > FAR_ABOVE**2 * member.noise:
        point = np.atleast_1d(samples.domain.from_angles(angles[variances.argmax()]))
        raise InputError(
            "The samples do not determine these `frequencies`: the series could be off by "
            f"{swing:.3g} near {', '.join(f'{x:.4g}' for x in point)}, where there are too few, "
            f"and the values span only {span * posterior.data.scale:.3g}. List fewer frequencies, "
            "or leave them out, so that the fit shrinks what it cannot determine."
        )


def notes(
    posterior: Posterior, ignored: tuple[int, ...], bound: float | None, restricted: bool
) -> Iterator[str]:
    """Remarks on the fit. It is `restricted` if the user chose its frequencies."""
    data, samples = posterior.data, posterior.data.samples
    residuals = _residuals(posterior)
    scatter = float(np.sqrt(np.mean(residuals**2)))
    if copies := len(samples) - len(data.sampled) - len(ignored):
        yield f"Rows that copy another row exactly were counted once: {copies:,} of them."
    if ignored:
        yield (
            f"{samples.name_rows(list(ignored))}: {samples.y_name} is far from all the rest, as "
            f"{samples.y[ignored[0]]:g} is. The fit leaves such rows out."
        )
    if bound is not None and scatter > max(bound, CLEAN * data.scale):
        yield (
            f"The samples scatter by {scatter:.2g} about a smooth function, which is more than "
            f"`noise={bound:g}` allows. The fit bends to meet that bound; check it."
        )
    if scatter > CLEAN * data.scale:
        yield from _disagreements(posterior)
        missing = list(_missing_terms(posterior, residuals, restricted))
        yield from missing
        if not (missing and restricted):  # which would explain whatever these find
            yield from _excess_scatter(posterior)
        if not missing:
            yield from _serial_correlation(posterior, restricted)


def _disagreements(posterior: Posterior) -> Iterator[str]:
    """Rows at one point that differ by far more than rows next to each other in the file do."""
    data, samples = posterior.data, posterior.data.samples
    index = data.sampled.index
    if not (posterior.formed and len(index) > 6) or is_record(posterior.model):
        return
    labels, y = samples.points.labels[index], samples.y[index]
    order = np.lexsort((y, labels))
    same = labels[order][1:] == labels[order][:-1]
    if not same.any():
        return
    differences = np.diff(y[order]) * same
    # Third differences of independent errors have 20 times their variance; those of pairs, twice.
    along = np.quantile(np.abs(np.diff(y, 3)), 0.75) / np.sqrt(10)
    stated = data.scale * np.sqrt(2 * np.median(data.sampled.stated))
    if np.quantile(differences[same], 0.75) > FAR_ABOVE * max(along, stated):
        worst = int(differences.argmax())
        pair = index[order[worst : worst + 2]]
        turns = np.ptp(samples.x[pair], axis=0).any()
        cause = (
            "The function may not close after one period: a scan can drift, or the period be wrong."
            if turns
            else "The rows may be several curves, which another column tells apart."
        )
        yield (
            f"{samples.name_rows(pair)} are at the same point of the period, but differ by "
            f"{differences[worst]:.3g}, which is {differences[worst] / np.ptp(y):.0%} of the range "
            f"of {samples.y_name}. {cause}"
        )


def _excess_scatter(posterior: Posterior) -> Iterator[str]:
    ratio, freedom = noise_findings(posterior)["reduced_chi_squared"], max(_freedom(posterior), 1)
    data, sigma = posterior.data, posterior.data.samples.sigma
    if drifts(posterior.model) and sigma is not None:
        scores = (
            data.scale * forecast_errors(posterior, with_trend=False) / sigma[data.sampled.index]
        )
        if (size := np.sqrt(scores @ scores / freedom)) > FAR_ABOVE:
            yield (
                f"About the periodic part alone, the samples scatter {size:.3g} times as much as "
                "their stated sigma. The fit takes that for a drift. It may also be that the rows "
                "mix bands or instruments (give each label an offset), or that the period is wrong."
            )
    elif ratio and ratio > max(FAR_ABOVE**2, chdtri(freedom, FALSE_ALARM) / freedom):
        yield (
            f"The samples scatter {np.sqrt(ratio):.3g} times as much as their stated sigma. The "
            "period may be wrong or rounded, the rows may mix bands or instruments (give each "
            "label an offset), or sigma may be too small."
        )


def _missing_terms(posterior: Posterior, residuals: Floats, restricted: bool) -> Iterator[str]:
    """Residuals that follow each other round the period."""
    data, in_time = posterior.data, isinstance(posterior.model.noise, CorrelatedNoise)
    if data.samples.q > 1 or (in_time and not restricted):
        return
    order = np.argsort(data.points.angles[:, 0])
    pairs = np.c_[order[:-1], order[1:]]
    if in_time:  # rows of one cycle share their weather
        cycles = data.samples.x[data.sampled.index, 0] * data.samples.domain.rates[0]
        pairs = pairs[np.ptp(cycles[pairs], axis=1) > 0.5]
    if found := _correlation(residuals, pairs):
        cause = "The function has more in it than the fit may use"
        remedy = "Add frequencies, or raise `degree`. " * restricted
        remedy += "If you stated a `symmetry`, check it and where its mirror lies"
        yield f"Neighbouring residuals have correlation {found:.2f}. {cause}. {remedy}."


def _serial_correlation(posterior: Posterior, restricted: bool) -> Iterator[str]:
    """Residuals that follow each other from row to row, where the model has them independent."""
    if isinstance(posterior.model.noise, CorrelatedNoise):
        return
    rows = np.arange(len(posterior.data.sampled))
    if found := _correlation(posterior.found.residuals[rows], np.c_[rows[:-1], rows[1:]]):
        yield (
            f"Each residual has correlation {found:.2f} with that of the row before, so the error "
            f"bars may be too narrow. The likely causes are {'too few frequencies, ' * restricted}"
            "a drift, a second period, or a change of instrument."
        )


def _correlation(residuals: Floats, pairs: Ints) -> float | None:
    """Between the residuals of each pair of rows, if it is large and no accident."""
    clipped = np.clip(residuals - np.median(residuals), *np.multiply([-3, 3], residuals.std()))
    count = len(pairs) + 1
    found = float(clipped[pairs].prod(axis=1).sum() / count / (np.mean(clipped**2) or 1))
    return found if found > max(CORRELATED, -ndtri(FALSE_ALARM) / np.sqrt(count)) else None
