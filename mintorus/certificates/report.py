"""A certificate as JSON, as plain words, and as a notebook table."""

import math
import textwrap
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from html import escape
from typing import Any

from mintorus.certificates.bounds import ErrorBounds
from mintorus.certificates.interface import ModelClass
from mintorus.torus.functionals import Observations

WIDTH = 96
DIGITS = 4
UNFINISHED = 1.1  # a worst case this far above the largest bound seen is worth a remark


def summary(cert: ErrorBounds) -> dict[str, Any]:
    theorem, degree = cert.theorem, cert.functional.degree if cert.functional else None
    return {
        "assumptions": [each.to_dict() for each in cert.classes],
        "noise": cert.noise,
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
        "separation": cert.separation,
        "degree": _number(degree),
        "degree_times_separation": _number(degree and degree * cert.separation),
        "holds": cert.holds,
        "theorem": theorem
        and {
            "value": theorem.value,
            "limit": theorem.limit,
            "constant": theorem.constant,
            "pointwise_constant": _number(theorem.pointwise if theorem.holds else None),
        },
    }


def _number(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def rounded_up(value: float, rounding: str = ROUND_CEILING) -> str:
    """A bound for print, rounded so that it is still one."""
    return f"{float(Context(DIGITS, rounding).create_decimal(repr(float(value)))):g}"


def _rounded_down(value: float) -> str:
    return rounded_up(value, ROUND_FLOOR)


def sections(cert: ErrorBounds) -> dict[str, list[str]]:
    """The report's sentences, under their headings."""
    assumed = [model_class.describe(cert.domain) for model_class in cert.classes]
    assumed.append(f"each of the {len(cert.samples):,} samples is within {cert.noise:g} of f")
    assumed += [
        f"the observations of the kind '{each.functional.kind}' ({len(each):,}) are each within "
        f"{each.noise:g} of the truth"
        for each in cert.observations
        if any(each in used for used in cert.used)
    ]
    return {
        "Assumed": assumed,
        "Guaranteed": _guarantees(cert),
        "The fit": _fit(cert),
        "The samples": _samples(cert),
        "Theorem 3.3": _theorem(cert),
    }


def _guarantees(cert: ErrorBounds) -> list[str]:
    where = ", ".join(map("{} = {:.6g}".format, cert.domain.names, cert.worst_point))
    worst, seen = rounded_up(cert.worst_case), rounded_up(cert.worst_seen)
    lines = [
        f"the fit is within {worst} of f everywhere; it is least sure near {where}",
        f"f lies in a band of half-width at most {rounded_up(cert.radius)}",
    ]
    if cert.worst_case > UNFINISHED * cert.worst_seen:
        lines[0] += f" (the search ran out at {seen} seen; a larger `effort` may close the gap)"
    if cert.optimality is None:
        lines.append(
            "the best possible worst case is unknown: no two functions were found that provably "
            "meet every assumption"
        )
    else:
        multiple, least = rounded_up(cert.optimality), _rounded_down(cert.least_radius)
        lines.append(
            f"the fit's worst case is at most {multiple} times the best possible, which is at "
            f"least {least}"
        )
    return lines


def _fit(cert: ErrorBounds) -> list[str]:
    low, high = cert.model_norm
    norm = (
        f"between {_rounded_down(low)} and {rounded_up(high)}"
        if low
        else f"at most {rounded_up(high)}"
    )
    slopes = ", ".join(
        f"{rounded_up(slope / entry.per_radian)} per unit of {entry.name}"
        for slope, entry in zip(cert.model.slope_bounds(), cert.domain.inputs, strict=True)
        if entry.period
    )
    return [
        f"it misses the samples by up to {rounded_up(cert.training_error)}, and "
        f"{100 * cert.share_above_noise:.3g}% of them by more than the noise",
        f"its W* norm is {norm} per radian" + (f" (slopes up to {slopes})" if slopes else ""),
    ]


def _samples(cert: ErrorBounds) -> list[str]:
    separation = f"the closest two are eta = {cert.separation:.4g} radians apart"
    if cert.functional:
        separation += f", so N eta = {cert.functional.degree * cert.separation:.4g}"
    floors = [each.setting for each in cert.floors if each.keyword != "w_star"]
    floors.append(f"`w_star={cert.least_w_star:.6g}`")
    unused = [
        line for pair in zip(cert.classes, cert.used, strict=True) for line in _uses(cert, *pair)
    ]
    if len(cert.observations) < len(cert.samples.observations):
        unused.append("observed derivatives are left out: give `derivative_noise` to use them")
    return [
        separation,
        *unused,
        f"they refute anything below {' or '.join(floors)}: a floor, unsafe to certify with",
        "they cannot confirm the assumptions, on which every guarantee rests",
    ]


def _uses(cert: ErrorBounds, model_class: ModelClass, used: list[Observations]) -> list[str]:
    """Which observations narrow one class's band, if there are any to use."""
    if not cert.observations:
        return []
    kinds = [
        ", ".join(dict.fromkeys(f"'{each.functional.kind}'" for each in group))
        for group in (used, [each for each in cert.observations if each not in used])
    ]
    line = f"the band of {model_class.setting} uses the values"
    if kinds[0]:
        line += f" and the observations {kinds[0]}"
    if kinds[1]:
        line += f", but not the observations {kinds[1]}"
    if model_class.keyword == "curvature":
        line += " (it takes derivatives only at samples that have one for every input)"
    return [line]


def _theorem(cert: ErrorBounds) -> list[str]:
    theorem = cert.theorem
    if theorem is None:
        lack = "the assumptions do not bound the W* norm of f"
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


def text(cert: ErrorBounds) -> str:
    lines = []
    for heading, sentences in sections(cert).items():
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
