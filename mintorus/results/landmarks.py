"""A fit's terms, extrema and barriers as plain values, with standard errors where it has them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mintorus.results.changes import DIFFERENCE_STEP
from mintorus.results.fit import Fit
from mintorus.results.section import Section
from mintorus.runtime.arrays import Floats
from mintorus.runtime.plain import plain

MOST_ERRORS = 200  # Points of each kind that get error bars; each costs a solve.

Record = dict[str, Any]


def terms(fit: Fit) -> list[Record]:
    """Each term in both forms. With one periodic input, `peak` is the x of its first crest."""
    table = fit.coefficient_table().merge(fit.coefficient_table("amplitude-phase"))
    first, *others = fit.samples.domain.inputs
    if first.period and not others:
        wave = first.period / table["k"].where(table["k"] > 0)
        table["peak"] = wave * (table["phase_degrees"].round(10) / 360 % 1)
        if "phase_degrees_error" in table:
            table["peak_error"] = wave * table["phase_degrees_error"] / 360
    return plain(table.to_dict("records"))


def extremes(section: Section) -> Record:
    """The global minimum and maximum, placed in the period that the samples use."""
    polynomial = section.polynomial
    minimum, maximum = _points(section, [polynomial.minimum(), polynomial.maximum()])
    return {"names": list(polynomial.domain.names), "minimum": minimum, "maximum": maximum}


def landmarks(section: Section) -> Record:
    """`extremes`, and all the local ones, with the barriers between the minima."""
    polynomial, record = section.polynomial, extremes(section)
    for kind, found in ("minima", polynomial.local_minima()), ("maxima", polynomial.local_maxima()):
        record[kind] = points = _points(section, found)
        lowest = [record["minimum"]] * len(points)
        for point, rise, error in zip(points, *_rises(section, points, lowest), strict=True):
            point |= {"above_lowest": rise, "above_lowest_error": error}
    barriers = polynomial.barriers()
    parts = {
        part: _points(section, [getattr(barrier, part) for barrier in barriers])
        for part in ("start", "top", "end")
    }
    columns: dict[str, Sequence[Any]] = dict(parts)
    for way, foot in ("forward", "start"), ("backward", "end"):
        columns[way], columns[f"{way}_error"] = _rises(section, parts["top"], parts[foot])
    rows = zip(*columns.values(), strict=True)
    return record | {"barriers": [dict(zip(columns, row, strict=True)) for row in rows]}


def _points(section: Section, found: Sequence[Any]) -> list[Record]:
    x = section.fold(_places(section, [point.x for point in found]))
    values, places = section.errors(x[:MOST_ERRORS]), _place_errors(section, x[:MOST_ERRORS])
    points = [each._asdict() | {"x": at.tolist()} for each, at in zip(found, x, strict=True)]
    for point, value, place in zip(points, plain(values), plain(places), strict=False):
        point |= {"value_error": value, "x_error": place}
    return points


def _rises(section: Section, tops: list[Record], feet: list[Record]) -> tuple[list[Any], list[Any]]:
    """Differences of extreme values. To first order, moving an extremum leaves its value alone."""
    ends = [_places(section, [point["x"] for point in each[:MOST_ERRORS]]) for each in (tops, feet)]
    errors = plain(section.errors(*ends)) + [None] * (len(tops) - MOST_ERRORS)
    rises = [top["value"] - foot["value"] for top, foot in zip(tops, feet, strict=True)]
    level = [rise <= 2 * section.polynomial.rounding for rise in rises]
    return [0.0 if flat else rise for rise, flat in zip(rises, level, strict=True)], errors


def _places(section: Section, x: Sequence[Any]) -> Floats:
    return np.reshape(np.array(x, float), (len(x), section.polynomial.domain.q))


def _place_errors(section: Section, x: Floats) -> Floats:
    """By the delta method: an error g in the gradient moves a stationary point by -H^-1 g.

    NaN where the point is at the end of an interval, or lies in a level valley.
    """
    polynomial, errors = section.polynomial, np.full(x.shape, np.nan)
    domain, q = polynomial.domain, polynomial.domain.q
    if not (len(x) and section.fit.has_error_bars):
        return errors
    hessians = np.reshape(polynomial.hessian(x), (len(x), q, q))
    steps = DIFFERENCE_STEP * domain.per_radian / max(1, *polynomial.space.extent)
    usable = np.linalg.matrix_rank(hessians * np.outer(steps, steps)) == q
    for j in domain.even:
        entry = domain.inputs[j]
        usable &= ~(entry.outside(x[:, j] - 2 * steps[j]) | entry.outside(x[:, j] + 2 * steps[j]))
    directions = np.linalg.inv(hessians[usable]).reshape(-1, q)
    lengths = np.abs(directions / steps).max(axis=1, initial=0)
    centres, moves = x[usable].repeat(q, axis=0), directions / lengths[:, None]
    sizes = section.errors(centres + moves, centres - moves) * lengths / 2
    errors[usable] = np.minimum(sizes.reshape(-1, q), np.pi * domain.per_radian)
    return errors
