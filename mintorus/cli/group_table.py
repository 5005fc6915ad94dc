"""What many fits are compared by: their means, terms and extremes, with standard errors."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from joblib import Parallel, delayed

from mintorus.results import landmarks
from mintorus.results.fit import Fit
from mintorus.results.section import Section
from mintorus.runtime import digits, progress
from mintorus.runtime.plain import plain
from mintorus.torus.functionals import Mean
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.workflows.many import workers_for

Key = tuple[str, ...]
Record = dict[str, Any]

STRONGEST = 3  # Harmonics in the table, unless the frequencies were listed.
LEAST_SHARE = 1e-3  # Of the variance, below which a harmonic gets no column.
MOST_INPUTS = 2  # With more, the search for each group's extremes would outlast its fit.
FACTS = (
    "leave_one_out_error",
    "training_error",
    "coefficients",
    "objective",
    "worst_case",
    "confidence",
    "file",
)


def with_estimates(
    fits: dict[Key, Fit], records: dict[Key, Record], jobs: int | None
) -> dict[Key, Record]:
    """Each fit's record, completed. Error bars cost more than the fit, so the workers find them."""
    common, done = _common_frequencies(records.values()), {}
    tasks = (delayed(_estimates)(fit, records[key], common) for key, fit in fits.items())
    found = Parallel(workers_for(len(fits), jobs), return_as="generator")(tasks)
    for key, record in zip(fits, found, strict=True):
        done[key] = record
        progress.report("finding error bars", len(done), len(fits))
    return done


def _common_frequencies(summaries: Iterable[Record]) -> set[tuple[int, ...]]:
    """The harmonics that are strongest over all the groups, each of which has one vote."""
    votes: Counter[tuple[int, ...]] = Counter()
    for harmonics in (summary.get("harmonics") or () for summary in summaries):
        total = sum(each["amplitude"] ** 2 for each in harmonics)
        votes.update({tuple(h["frequency"]): h["amplitude"] ** 2 / total for h in harmonics})
    return {k for k, vote in votes.most_common(STRONGEST) if vote > LEAST_SHARE * votes.total()}


def _estimates(fit: Fit, record: Record, frequencies: set[tuple[int, ...]]) -> Record:
    """The group's record, with its mean, and with terms and extremes if it has none yet."""
    if not isinstance(fit.model, TrigPolynomial):
        return record
    domain = fit.samples.domain
    error = plain(fit.estimate(Mean()).standard_error) if fit.has_error_bars else None
    record = record | {"mean": fit.model.mean(), "mean_error": error}
    if "terms" not in record:
        listed = fit.settings.get("frequencies") is not None
        record["terms"] = [t for t in landmarks.terms(fit) if listed or _k(t) in frequencies]
    if "minimum" not in record and domain.q <= MOST_INPUTS and not domain.wound:
        record |= landmarks.extremes(Section(fit))
    return record


def rows(records: list[Record]) -> list[Record]:
    """One flat row for each record, all with the same columns."""
    frequencies = {_k(term) for record in records for term in record.get("terms", ())}
    ordered = sorted(filter(any, frequencies), key=lambda k: (sum(n * n for n in k), k))
    flat = [dict(_cells(record, ordered)) for record in records]
    columns = dict.fromkeys(key for row in sorted(flat, key=len, reverse=True) for key in row)
    filled = [key for key in columns if any(row.get(key) is not None for row in flat)]
    return [{key: row.get(key) for key in filled} for row in flat]


def _k(term: Record) -> tuple[int, ...]:
    return tuple(value for key, value in term.items() if key == "k" or key.startswith("k_"))


def _cells(record: Record, frequencies: list[tuple[int, ...]]) -> Iterator[tuple[str, Any]]:
    yield from ((key, record.get(key)) for key in ("status", "samples"))
    found = record.get("findings", {}).get("period", {})
    # In full: phases count from x = 0, which may be 100,000 cycles before the samples.
    yield "period", found.get("period")
    yield _measured("period", found.get("period"), found.get("standard_error"))[1]
    for key in ("probability", "false_alarm"):
        yield key, found.get(key) and float(f"{found[key]:.3g}")
    yield from _measured("mean", record.get("mean"), record.get("mean_error"))
    terms = {_k(term): term for term in record.get("terms", ())}
    for k in frequencies:
        term, suffix = terms.get(k, {}), "_".join(map(str, k))
        for key in ("amplitude", "phase_degrees"):
            yield from _measured(f"{key}_{suffix}", term.get(key), term.get(f"{key}_error"))
    for kind in ("minimum", "maximum") if "minimum" in record else ():
        point, names = record[kind], record["names"]
        yield from _measured(kind, point["value"], point["value_error"])
        for name, x, error in zip(names, point["x"], point["x_error"], strict=True):
            yield from _measured(f"{kind}_at" + f"_{name}" * (len(names) > 1), x, error)
    yield "trend", (record.get("trend") or {}).get("slope")
    if any(turns := record.get("turns") or ()):
        yield "turns", " ".join(map(str, turns))
    for name, each in record.get("effects", {}).items():
        yield from _measured(f"{each['kind']}_{name}", each["value"], each["standard_error"])
    for key in ("noise_level", "reduced_chi_squared"):
        yield key, record.get(key) and float(f"{record[key]:.3g}")
    facts = record.get("certificate", {}) | record
    yield from ((key, facts.get(key)) for key in FACTS)
    yield "notes", " ".join([*record.get("notes", ()), record.get("error", "")]).strip() or None


def _measured(name: str, value: float | None, error: float | None) -> list[tuple[str, Any]]:
    """A value and its error, rounded to what is known."""
    if value is not None and error:
        places = digits.places(error, digits.ERROR_DIGITS)
        value, error = round(value, places) + 0.0, round(error, places)
    return [(name, value), (f"{name}_error", error)]
