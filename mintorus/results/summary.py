"""A fit's summary: as JSON values, for a terminal, and for a notebook."""

from __future__ import annotations

from html import escape
from textwrap import fill
from typing import Any

import numpy as np

from mintorus.torus.domain import Input
from mintorus.torus.samples import Samples

OUTLIERS_SHOWN = 10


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


def _lines(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """(label, text) for each fact that the fit has."""

    def shown(key: str, form: str) -> str | None:
        return None if summary[key] is None else form.format(summary[key])

    degree = summary["degree"]
    size = [
        None if degree is None else "degree " + ", ".join(f"{n:g}" for n in np.atleast_1d(degree)),
        shown("coefficients", "{:,} coefficients"),
    ]
    rows = summary["outlier_rows"] or []
    listed = ", ".join(map(str, rows[:OUTLIERS_SHOWN]))
    more = f" and {len(rows) - OUTLIERS_SHOWN} more" if len(rows) > OUTLIERS_SHOWN else ""
    lines = [
        *(("input", _describe_input(entry)) for entry in summary["inputs"]),
        *(("also observed", "{count:,} {kind}".format(**each)) for each in summary["observations"]),
        ("model", "; ".join(filter(None, size))),
        (
            "solver",
            summary["solver"] and summary["solver"] + (shown("solver_reason", " ({})") or ""),
        ),
        ("status", summary["status"]),
        ("objective", shown("objective", "{:.7g}")),
        ("proven bound", shown("lower_bound", "{:.7g}")),
        ("training error", shown("training_error", "{:.3g} (the largest residual)")),
        ("leave-one-out", shown("leave_one_out_error", "{:.3g} (RMS; an estimate of the error)")),
        ("outliers", rows and f"row{'s' * (len(rows) > 1)} {listed}{more} (an estimate)"),
        ("between nodes", shown("grid_violation", "grid constraints are broken by at most {:.3g}")),
        *(("note", note) for note in summary["notes"]),
    ]
    return [(label, text) for label, text in lines if text]


def _describe_input(entry: dict[str, Any]) -> str:
    if entry["period"]:
        unit = f" {entry['time_unit']}" if entry["time_unit"] else ""
        extent = (
            f"period {entry['period']:.10g}{unit}, {entry['periods_spanned']:,.2f} periods spanned"
        )
    else:
        extent = "interval {:g} to {:g}".format(*entry["interval"])
    gap = f"largest gap {entry['largest_gap']:.4g} from {entry['gap_start']:.4g}"
    return f"{entry['name']}: {extent}, {entry['covered']:.0%} covered, {gap}"


def _title(summary: dict[str, Any]) -> str:
    return f"{summary['estimator']} fit of {summary['value']} to {summary['samples']:,} samples"


def as_text(summary: dict[str, Any]) -> str:
    lines = [
        fill(text, 100, initial_indent=f"  {label:<16}", subsequent_indent=" " * 18)
        for label, text in _lines(summary)
    ]
    return "\n".join([_title(summary), *lines])


def as_html(summary: dict[str, Any]) -> str:
    cell = '<{0} style="text-align:left">{1}</{0}>'
    rows = "".join(
        f"<tr>{cell.format('th', label)}{cell.format('td', escape(text))}</tr>"
        for label, text in _lines(summary)
    )
    return f"<table><caption>{escape(_title(summary))}</caption>{rows}</table>"
