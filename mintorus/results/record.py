"""The part of a summary that is about side terms, a trend, correlated noise and wrapped values."""

from collections.abc import Iterator, Mapping
from typing import Any

from mintorus.results.estimate import Estimate
from mintorus.runtime import digits
from mintorus.torus.beside import Beside

EFFECTS_SHOWN, EFFECT_DIGITS = 12, 7


def describe_record(beside: Beside | None, effects: Mapping[str, Estimate]) -> dict[str, Any]:
    """As plain JSON values. A fit with no such parts has none of the keys."""
    if beside is None:
        return {}
    samples, trend = beside.basis.samples, beside.trend
    curved = [samples.side.names[j] for j in beside.basis.bent]
    unit = trend and samples.domain.columns[trend.basis.column].time_unit
    return {
        "effects": {
            name: {
                "kind": "covariate" if name in samples.side.names else "offset",
                "value": estimate.value,
                "standard_error": estimate.standard_error,
                "curved": name in curved,
            }
            for name, estimate in effects.items()
        },
        "trend": trend
        and {
            "input": trend.name,
            "time_unit": unit,
            "slope": trend.slope,
            "rise": trend.slope * (trend.basis.high - trend.basis.low),
            "season_grows": trend.basis.season is not None,
        },
        "labels_differ_in_shape": beside.basis.shaped,
        "value_period": samples.value_period or None,
        "turns": None if beside.turns is None else beside.turns.tolist(),
    }


def record_lines(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """(label, text) for each of those parts that the summary has."""
    if period := summary.get("value_period"):
        turns = ", ".join(map(str, summary["turns"]))
        yield "value", f"wraps at {period:.10g}; whole turns in each period: {turns}"
    effects = list(summary.get("effects", {}).items())
    for name, each in effects[:EFFECTS_SHOWN]:
        value, error = each["value"], each["standard_error"]
        size = (
            f"{name}: {digits.with_error(value, error, digits.places(abs(value), EFFECT_DIGITS))}"
        )
        size += " a unit" if each["kind"] == "covariate" else " from the mean"
        yield each["kind"], size + " on average; its effect is curved" * each["curved"]
    if more := effects[EFFECTS_SHOWN:]:
        yield "", f"and {len(more):,} more, which `effects` lists"
    if summary.get("labels_differ_in_shape"):
        yield "labels", "their curves differ in shape too, which the fit follows"
    if trend := summary.get("trend"):
        rate = f"{trend['slope']:+.4g} per {trend['time_unit'] or 'unit of ' + trend['input']}"
        rate += " on average" + "; the season grows with the level" * trend["season_grows"]
        yield "trend", f"{trend['rise']:+.4g} over the record, or {rate}"
    if forecast := summary["findings"].get("forecast"):
        along = trend or forecast
        ahead = f"{forecast['ahead']:.4g} {along['time_unit'] or 'in ' + along['input']}"
        yield "forecast error", f"{forecast['error']:.3g} (RMS) at {ahead} past the end"
    if noise := summary["findings"].get("correlated_noise"):
        memory = f"{noise['memory']:.3g} {noise['time_unit'] or 'in ' + noise['input']}"
        yield "correlated", f"errors of {noise['level']:.3g} (RMS) last about {memory}"
