"""A certificate as JSON, as plain words, and as a notebook table."""

import math
import textwrap
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from html import escape
from typing import Any

import numpy as np

from mintorus.certificates.assumptions import premises
from mintorus.certificates.bounds import ErrorBounds
from mintorus.certificates.data import GaussianData
from mintorus.certificates.interface import ConsistentSet

WIDTH = 96
DIGITS = 4
UNFINISHED = 1.1  # a worst case this far above the largest bound seen is worth a remark


def summary(cert: ErrorBounds) -> dict[str, Any]:
    theorem, degree = cert.theorem, cert.functional.degree if cert.functional else None
    mirror, separation = cert.data.mirror, None if cert.confidence else cert.separation
    return {
        "assumptions": [each.to_dict() for each in cert.classes],
        "kind": "guaranteed" if cert.confidence is None else "probable",
        "noise": cert.noise,
        "sigma": _sigma(cert),
        "confidence": cert.confidence,
        "doubts": list(cert.doubts),
        "symmetry": mirror and mirror.kind,
        "about": mirror and list(mirror.about),
        "samples": len(cert.samples),
        "worst_case": _number(cert.worst_case),
        "worst_seen": _number(cert.worst_seen),
        "worst_point": dict(zip(cert.domain.names, cert.worst_point.tolist(), strict=True)),
        "radius": _number(cert.radius),
        "least_radius": cert.least_radius,
        "optimality": _number(cert.optimality),
        "training_error": cert.training_error,
        "share_above_noise": cert.share_above_noise,
        "w_star": _number(cert.w_star),
        "model_norm": [_number(end) for end in cert.model_norm],
        "least_w_star": cert.least_w_star,
        "floors": [each.to_dict() for each in cert.floors],
        "separation": separation,
        "degree": _number(degree),
        "degree_times_separation": _number(degree and separation and degree * separation),
        "holds": cert.holds,
        "theorem": theorem
        and {
            "value": theorem.value,
            "limit": theorem.limit,
            "constant": theorem.constant,
            "pointwise_constant": _number(theorem.pointwise if theorem.holds else None),
        },
    }


def _sigma(cert: ErrorBounds) -> float | str | None:
    """The one standard deviation of all the samples, or "per row"."""
    if not isinstance(cert.data, GaussianData):
        return None
    return "per row" if np.ptp(cert.data.sigma) else float(cert.data.sigma[0])


def percent(probability: float) -> str:
    return f"{100 * probability:.12g}%"


def _number(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def rounded_up(value: float, rounding: str = ROUND_CEILING) -> str:
    """A bound for print, rounded so that it is still one."""
    return f"{float(Context(DIGITS, rounding).create_decimal(repr(float(value)))):g}"


def _rounded_down(value: float) -> str:
    return rounded_up(value, ROUND_FLOOR)


def sections(cert: ErrorBounds, theorem: bool | None = None) -> dict[str, list[str]]:
    """The report's sentences, under their headings. What follows comes first."""
    heading = f"With {percent(cert.confidence)} confidence" if cert.confidence else "Guaranteed"
    found = {heading: _conclusions(cert), "Assumed": _assumed(cert), "The samples": _samples(cert)}
    if theorem is None:
        theorem = bool(cert.functional and cert.functional.minimised and not cert.confidence)
    return found | ({"Theorem 3.3": _theorem(cert) + _norms(cert)} if theorem else {})


def _conclusions(cert: ErrorBounds) -> list[str]:
    where = ", ".join(map("{} = {:.6g}".format, cert.domain.names, cert.worst_point))
    worst, seen = rounded_up(cert.worst_case), rounded_up(cert.worst_seen)
    name = cert.samples.y_name
    lines = [
        f"the fit is within {worst} of the true {name} everywhere; it is least sure near {where}",
        f"the true {name} lies in a band of half-width at most {rounded_up(cert.radius)}",
    ]
    if cert.worst_case > UNFINISHED * cert.worst_seen:
        lines[0] += f" (the search ran out at {seen} seen; a larger `effort` may close the gap)"
    if cert.confidence:
        lines.append(
            "this is proved for all points at once, but it is not certain: up to "
            f"{percent(round(1 - cert.confidence, 14))} of repeated experiments would break it"
        )
    elif cert.optimality is not None:
        multiple, least = rounded_up(cert.optimality), _rounded_down(cert.least_radius)
        lines.append(
            f"the fit's worst case is at most {multiple} times the best possible, which is at "
            f"least {least}"
        )
    elif not cert.data.mirror:
        lines.append("the best possible worst case is unknown")
    return lines + [f"BUT {doubt}" for doubt in cert.doubts]


def _assumed(cert: ErrorBounds) -> list[str]:
    lines = [model_class.describe(cert.domain) for model_class in cert.classes]
    lines[0] = f"the true {cert.samples.y_name} is a function f, and {lines[0]}"
    lines += [cert.data.mirror.describe()] if cert.data.mirror else []
    lines += premises(cert.samples)
    count = f"{len(cert.samples):,} samples"
    if (sigma := _sigma(cert)) is None:
        lines.append(f"each of the {count} is within {cert.noise:g} of f")
    else:
        most = "each row's sigma" if isinstance(sigma, str) else f"{sigma:g}"
        lines.append(
            f"the errors of the {count} are independent and Gaussian, with mean 0 and a standard "
            f"deviation of at most {most}"
        )
    used = [each for each in cert.data.observations if any(each in s.used for s in cert.sets)]
    return lines + list(
        dict.fromkeys(
            f"the observations of the kind '{each.functional.kind}' ({len(each):,}) are each "
            f"within {each.noise:g} of the truth"
            for each in used
        )
    )


def _samples(cert: ErrorBounds) -> list[str]:
    missed = f"the fit misses them by up to {rounded_up(cert.training_error)}"
    if isinstance(cert.data, GaussianData):
        scatter = np.sqrt(np.mean((cert.residuals / cert.data.sigma) ** 2))
        lines = [f"{missed}, and by {scatter:.3g} sigma in root mean square"]
        if cert.samples.observations:
            lines.append("the other observations are left out: `sigma` covers the values alone")
    else:
        share = percent(round(cert.share_above_noise or 0, 3))
        lines = [f"{missed}, and {share} of them by more than the noise"]
        lines += [line for members in cert.sets for line in _uses(cert, members)]
        if cert.data.unbounded:
            lines.append("observed derivatives are left out: give `derivative_noise` to use them")
    if floors := " or ".join(each.setting for each in cert.floors):
        lines.append(f"they refute anything below {floors}: a floor, unsafe to certify with")
    return [*lines, "they cannot confirm the assumptions, on which every bound rests"]


def _uses(cert: ErrorBounds, members: ConsistentSet) -> list[str]:
    """Which data narrow one class's band, unless there are only values and it uses them all."""
    observed, values = cert.data.observations, "the values"
    if members.data is not cert.data:
        values = f"{members.rows_used:,} well-spread values"
    elif not observed:
        return []
    kinds = [
        ", ".join(dict.fromkeys(f"'{each.functional.kind}'" for each in group))
        for group in (members.used, [each for each in observed if each not in members.used])
    ]
    line = f"the band of {members.model_class.setting} uses {values}"
    if kinds[0]:
        line += f" and the observations {kinds[0]}"
    if kinds[1]:
        line += f", but not the observations {kinds[1]}"
    if observed and members.model_class.keyword == "curvature":
        line += " (it takes derivatives only at samples that have one for every input)"
    return [line]


def _norms(cert: ErrorBounds) -> list[str]:
    """The quantities in which the paper states the theorem."""
    low, high = cert.model_norm
    norm = f"between {_rounded_down(low)} and" if low else "at most"
    slopes = ", ".join(
        f"{rounded_up(slope / entry.per_radian)} per unit of {entry.name}"
        for slope, entry in zip(cert.model.slope_bounds(), cert.domain.inputs, strict=True)
        if entry.period
    )
    norm = f"the fit's W* norm is {norm} {rounded_up(high)} per radian"
    separation = f"the closest two samples are eta = {cert.separation:.4g} radians apart"
    if cert.functional:
        separation += f", so N eta = {cert.functional.degree * cert.separation:.4g}"
    lines = [norm + (f" (slopes up to {slopes})" if slopes else ""), separation]
    if cert.least_w_star is not None:
        lines.append(f"the samples refute anything below `w_star={cert.least_w_star:.6g}`")
    return lines


def _theorem(cert: ErrorBounds) -> list[str]:
    theorem = cert.theorem
    if theorem is None:
        lack = "the assumptions do not bound the W* norm of f"
        lack = "the noise has no hard bound" if cert.confidence else lack
        reason = lack if cert.functional else "the fit has no single spherical degree"
        return [f"(3.14) does not apply, since {reason}; the guarantees do not need it"]
    sides = (
        f"R_N = {theorem.value:.4g} against the limit {theorem.limit:.4g}, with "
        f"N = {theorem.functional.degree:g}, F = {cert.w_star:.4g} and c = {theorem.constant:.4g}"
    )
    if cert.failed:
        return [f"(3.14) FAILS: {sides}", "so this is not the minimiser it claims to be: fit again"]
    if not theorem.holds:
        return [f"(3.14) is not met: {sides}", "only a minimiser must; the guarantees stand"]
    if math.isinf(theorem.pointwise):
        return [f"(3.14) holds: {sides}"]
    near = theorem.pointwise * theorem.rate
    far = 2 * near * theorem.functional.degree
    return [
        f"(3.14) holds: {sides}",
        f"(3.15) delta radians from a sample, the error is <= {rounded_up(near)} (1 + N delta)",
        f"(3.16) where N delta >= 1, it is <= {rounded_up(far)} delta",
    ]


def text(cert: ErrorBounds, theorem: bool | None) -> str:
    lines = []
    for heading, sentences in sections(cert, theorem).items():
        lines.append(f"{heading}:")
        for sentence in sentences:
            lines += textwrap.wrap(sentence, WIDTH, initial_indent="  ", subsequent_indent="    ")
    return "\n".join(lines)


def html(cert: ErrorBounds) -> str:
    left = 'style="text-align:left;vertical-align:top"'
    rows = (
        f"<tr><th {left}>{heading}</th><td {left}>{'<br>'.join(map(escape, sentences))}</td></tr>"
        for heading, sentences in sections(cert).items()
    )
    return f"<table>{''.join(rows)}</table>"
