"""A fit's summary: as JSON values, for a terminal, and for a notebook.

To add a line, give `Fit.summary` a key, and yield its label and text from one of the three parts
below: what was found, what the data are, or how the solve went. A line with no text is left out.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from html import escape
from textwrap import fill
from typing import Any

import numpy as np

from mintorus.results.record import record_lines
from mintorus.runtime import digits
from mintorus.torus.inputs import Input
from mintorus.torus.model import Model
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

OUTLIERS_SHOWN = 10
HARMONICS_SHOWN = 4
WHOLE_SHARE = 0.99995  # A symmetry of less of the variance than this holds for part of the fit.
WEAKEST_SHOWN = 1e-3  # Of the strongest harmonic.

Summary = Mapping[str, Any]
Lines = Iterator[tuple[str, str | None]]


def describe_samples(samples: Samples) -> dict[str, Any]:
    """The part of a summary that is about the data."""
    return {
        "samples": len(samples),
        "observations": [
            {"kind": each.functional.kind, "count": len(each)} for each in samples.observations
        ],
        "value": samples.y_name,
        "inputs": list(map(_coverage, samples.domain.inputs, samples.domain.per_input(samples.x))),
    }


def _coverage(entry: Input, x: np.ndarray) -> dict[str, Any]:
    """How well the samples cover one input: all of it but the largest gap."""
    if entry.interval:
        ordered = np.sort(np.r_[x, entry.interval])
        length, covered = entry.interval[1] - entry.interval[0], np.ptp(x)
        gaps = np.diff(ordered)
    else:
        assert entry.period
        ordered, length = np.sort(np.mod(x, entry.period)), entry.period
        gaps = np.diff(ordered, append=ordered[0] + length)
        covered = length - gaps.max()
    return {
        "name": entry.name,
        "period": entry.period,
        "time_unit": entry.time_unit,
        "interval": entry.interval and list(entry.interval),
        "covered": float(covered / length),
        "periods_spanned": entry.period and float(np.ptp(x) / length),
        "largest_gap": float(gaps.max()),
        "gap_start": float(ordered[gaps.argmax()]),
    }


def describe_fit(
    model: Model, samples: Samples, residuals: np.ndarray, findings: Summary
) -> dict[str, Any]:
    """The part that is about the function and the noise. What an estimator found takes priority."""
    size = model.space.size if isinstance(model, TrigPolynomial) else None
    chi_squared = None if samples.sigma is None else float(np.sum((residuals / samples.sigma) ** 2))
    reduced = None
    if chi_squared is not None and size is not None and size < len(samples):
        reduced = chi_squared / (len(samples) - size)
    return {
        "coefficients": size,
        "noise_level": findings.get("noise_level"),
        "chi_squared": chi_squared,
        "reduced_chi_squared": findings.get("reduced_chi_squared", reduced),
        "symmetries": list(findings.get("symmetries", ())),
        "harmonics": _strongest(model) if isinstance(model, TrigPolynomial) else [],
    }


def _strongest(polynomial: TrigPolynomial) -> list[dict[str, Any]]:
    modes = polynomial.space.modes
    sizes = np.abs(polynomial.amplitudes) * modes.any(axis=1)
    periods, unit = polynomial.domain.periods_of(modes), polynomial.domain.columns[0].time_unit
    least = max(WEAKEST_SHOWN * sizes.max(), polynomial.rounding)
    return [
        {"frequency": modes[index].tolist(), "amplitude": float(sizes[index])}
        | (
            {}
            if periods is None or np.isinf(periods[index])
            else {"period": float(periods[index]), "time_unit": unit}
        )
        for index in np.argsort(-sizes, kind="stable")[:HARMONICS_SHOWN]
        if sizes[index] > least
    ]


def _shown(summary: Summary, key: str, form: str) -> str | None:
    return None if summary[key] is None else form.format(summary[key])


def _findings(summary: Summary) -> Lines:
    estimated = "{:.3g} (RMS; an estimate of the error)"
    correlated = "correlated_noise" in summary["findings"]
    yield (
        "held-out error" if correlated else "leave-one-out",
        _shown(summary, "leave_one_out_error", estimated),
    )
    yield "noise level", _shown(summary, "noise_level", "{:.3g} (an estimated standard deviation)")
    if (total := summary["chi_squared"]) is not None:
        reduced = _shown(summary, "reduced_chi_squared", ", or {:.3g} per degree of freedom") or ""
        shown = f"{total:,.0f}" if 100 <= total < 1e9 else f"{total:.3g}"
        yield "chi-squared", f"{shown} against the stated sigma{reduced}"
    for each in summary["symmetries"]:
        share = f"{100 * each['share']:.{0 if each['share'] < 0.99 else 2}f}%"
        part = f"in {share} of the variance: " if each["share"] < WHOLE_SHARE else ""
        yield "symmetry", f"{part}{each['description']} (probability {each['probability']:.2f})"
    yield "harmonics", _describe_harmonics(summary)
    yield from record_lines(summary)
    if rows := summary["outlier_rows"]:
        listed = ", ".join(map(str, rows[:OUTLIERS_SHOWN]))
        more = f" and {len(rows) - OUTLIERS_SHOWN} more" if len(rows) > OUTLIERS_SHOWN else ""
        yield "outliers", f"row{'s' * (len(rows) > 1)} {listed}{more} (an estimate)"
    yield from (("note", note) for note in summary["notes"])


def _describe_harmonics(summary: Summary) -> str:
    """Those that stand out of the noise, whose standard error is about sigma sqrt(2 / M)."""
    error = (summary["noise_level"] or 0) * (2 / summary["samples"]) ** 0.5
    parts = []
    for each in summary["harmonics"]:
        size, k = each["amplitude"], ",".join(map(str, each["frequency"]))
        if size > 2 * error:
            places = digits.known_places(error, digits.places(size, 3))
            where = f"period {each['period']:.6g}" if each.get("period") else f"k = {k}"
            unit = each.get("time_unit") or ""
            parts.append(f"{digits.rounded(size, places)} at {where} {unit}".rstrip())
    return "amplitude " + "; ".join(parts) if parts else ""


def _data(summary: Summary) -> Lines:
    yield from (("input", _describe_input(entry)) for entry in summary["inputs"])
    for each in summary["observations"]:
        yield "also observed", "{count:,} {kind}".format(**each)
    degree = summary["degree"]
    size = [
        None if degree is None else "degree " + ", ".join(f"{n:g}" for n in np.atleast_1d(degree)),
        _shown(summary, "coefficients", "{:,} coefficients"),
    ]
    yield "model", "; ".join(filter(None, size))
    yield "training error", _shown(summary, "training_error", "{:.3g} (the largest residual)")


def _solve(summary: Summary, in_full: bool) -> Lines:
    yield "status", summary["status"]
    if in_full:
        yield "objective", _shown(summary, "objective", "{:.7g}")
        yield "proven bound", _shown(summary, "lower_bound", "{:.7g}")
        reason = _shown(summary, "solver_reason", " ({})") or ""
        yield "solver", summary["solver"] and summary["solver"] + reason
    broken = "grid constraints are broken by at most {:.3g}"
    yield "between nodes", _shown(summary, "grid_violation", broken)


def _lines(summary: Summary, solver_first: bool = False) -> list[tuple[str, str]]:
    """A statistical fit leads with its error. Its objective, scaled by the noise, says nothing."""
    failed = summary["status"] in ("inaccurate", "stopped")
    if solver_first or failed or summary["leave_one_out_error"] is None:
        return _said([*_solve(summary, in_full=True), *_findings(summary), *_data(summary)])
    return _said([*_findings(summary), *_data(summary), *_solve(summary, in_full=False)])


def _said(lines: Iterable[tuple[str, str | None]]) -> list[tuple[str, str]]:
    return [(label, text) for label, text in lines if text]


def _describe_input(entry: dict[str, Any]) -> str:
    start = f"{entry['gap_start']:.4g}"
    if entry["period"]:
        unit = f" {entry['time_unit']}" if entry["time_unit"] else ""
        extent = (
            f"period {entry['period']:.10g}{unit}, {entry['periods_spanned']:,.2f} periods spanned"
        )
    else:
        shown = Input(entry["name"], None, entry["interval"], entry["time_unit"])
        ends = shown.ends if shown.time_unit else "{:g} to {:g}".format(*entry["interval"])
        extent = f"interval {ends}"
        start = shown.show(entry["gap_start"]) if shown.time_unit else start
    gap = f"largest gap {entry['largest_gap']:.4g} from {start}"
    return f"{entry['name']}: {extent}, {entry['covered']:.0%} covered, {gap}"


def _title(summary: Summary) -> str:
    return f"{summary['estimator']} fit of {summary['value']} to {summary['samples']:,} samples"


def as_text(summary: Summary, solver_first: bool = False) -> str:
    return labelled_text(_title(summary), _lines(summary, solver_first))


def as_html(summary: Summary) -> str:
    return labelled_html(_title(summary), _lines(summary))


def findings_as_text(summary: Summary, without: Collection[str] = ()) -> str:
    facts = [line for line in _said(_findings(summary)) if line[0] not in without]
    return labelled_text("", facts).lstrip("\n")


def labelled_text(title: str, facts: list[tuple[str, str]]) -> str:
    lines = [
        fill(text, 100, initial_indent=f"  {label:<16}", subsequent_indent=" " * 18)
        for label, text in facts
    ]
    return "\n".join([title, *lines])


def labelled_html(title: str, facts: list[tuple[str, str]]) -> str:
    cell = '<{0} style="text-align:left">{1}</{0}>'
    rows = "".join(
        f"<tr>{cell.format('th', label)}{cell.format('td', escape(text))}</tr>"
        for label, text in facts
    )
    return f"<table><caption>{escape(title)}</caption>{rows}</table>"
