"""Terms, extrema and barriers as tables for reading."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mintorus.cli.output import aligned
from mintorus.results.section import Section
from mintorus.runtime import digits
from mintorus.torus.dates import are_dates, as_dates

LISTED = 20  # rows of each kind on a terminal; --json has them all
PHASE_PLACES = 3
FEWEST_CYCLES = 2  # that plain numbers must span to be times

Record = dict[str, Any]


def describe_terms(terms: list[Record], per_radian: float) -> str:
    waves = [abs(term["amplitude"]) for term in terms[1:]] or [abs(terms[0]["amplitude"])]
    sizes = digits.places(max(waves), digits.RANGE_DIGITS + 1)
    places = {"amplitude": sizes, "phase_degrees": PHASE_PLACES}
    places |= {
        "peak": digits.places(per_radian, digits.RANGE_DIGITS),
        "cosine": sizes,
        "sine": sizes,
    }
    rows = [
        {key: value for key, value in term.items() if key == "k" or key.startswith("k_")}
        | ({"period": term["period"] and f"{term['period']:.8g}"} if "period" in term else {})
        | {key: _cell(term, key, most) for key, most in places.items() if key in term}
        for term in terms
    ]
    return "terms, each amplitude * cos(k x - phase)\n" + aligned(rows)


def _cell(record: Record, key: str, most: int) -> str | None:
    value = record[key]
    return None if value is None else digits.with_error(value, record.get(f"{key}_error"), most)


def _last_time(section: Section, x: list[float]) -> Record:
    """A phase of 0.57 w says little. So name the last time in the record that had it."""
    entry, *others = section.polynomial.domain.inputs
    times = section.fit.samples.x[:, section.kept[0]]
    last = times.max() - (times.max() - x[0]) % entry.period if entry.period else x[0]
    if not others and entry.time_unit and are_dates(times, entry.time_unit):
        moment = as_dates(np.array([last]), entry.time_unit)[0].item()
        return {"as on": f"{moment:%a %Y-%m-%d %H:%M:%S}"}
    if not others and entry.period and np.ptp(times) > FEWEST_CYCLES * entry.period:
        places = digits.places(entry.per_radian, digits.RANGE_DIGITS)
        return {"as at": digits.rounded(last, places)}
    return {}


def describe_landmarks(section: Section, record: Record) -> str:
    polynomial, points = section.polynomial, record["minima"][:LISTED] + record["maxima"][:LISTED]
    noise = max([2 * polynomial.rounding, *(2 * (p.get("value_error") or 0) for p in points)])
    extent = record["maximum"]["value"] - record["minimum"]["value"]
    values = [point["value"] for point in (*points, record["minimum"])]
    most = digits.telling_apart(values, extent if extent > 2 * polynomial.rounding else 0, noise)
    x_places = [digits.places(each, digits.RANGE_DIGITS) for each in polynomial.domain.per_radian]

    def place(point: Record, bars: bool = False) -> str:
        errors = point.get("x_error") or [None] * len(x_places)
        texts = map(digits.with_error, point["x"], errors, x_places)
        return ", ".join(text if bars else text.partition(" ")[0] for text in texts)

    def level(point: Record) -> Record:
        above = _cell(point, "above_lowest", most) if point["above_lowest"] else "0"
        value = _cell(point, "value", most)
        when = _last_time(section, point["x"])
        return {"at": place(point, bars=True), **when, "value": value, "above the lowest": above}

    def crossing(barrier: Record) -> Record:
        path = {"from": "start", "over": "top", "to": "end"}
        heights = {way: _cell(barrier, way, most) for way in ("forward", "backward")}
        return {word: place(barrier[part]) for word, part in path.items()} | heights

    def listed(kind: str, title: str, row: Callable[[Record], Record]) -> str:
        rows, more = list(map(row, record[kind][:LISTED])), len(record[kind]) - LISTED
        rest = f"\nand {more:,} more, which --json lists" if more > 0 else ""
        return f"{title}\n{aligned(rows)}{rest}" if rows else f"no {kind}"

    def enclosure(kind: str) -> str:
        point = record[kind]
        places = digits.known_places(point.get("value_error"), most)
        low, high = (
            digits.rounded(outward(point[end] * 10.0**places) / 10.0**places, places)
            for end, outward in (("lower", math.floor), ("upper", math.ceil))
        )
        return f"global {kind} of the fit at {place(point)}: between {low} and {high}"

    footer = [enclosure("minimum"), enclosure("maximum")]
    if section.fit.has_error_bars:
        footer.append("+- is one standard error, an estimate")
    tables = [
        listed("minima", f"minima of the fitted {section}", level),
        listed("maxima", "maxima", level),
        listed("barriers", "barrier heights", crossing),
    ]
    return "\n\n".join([*tables, "\n".join(footer)])
