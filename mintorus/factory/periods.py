"""Find an unknown period, and fit with it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.gp.periods.rows import ALIASED, Range, Rows, usual_scale, without_copies
from mintorus.gp.periods.search import Candidates, periodic_part, remainder
from mintorus.gp.periods.several import search_several
from mintorus.results.period import Candidate, Period
from mintorus.runtime.checks import is_list, whole
from mintorus.runtime.limits import (
    MAX_CYCLES,
    MAX_PERIODS_FOUND,
    MAX_SEARCHED_ROWS,
    MAX_TRIAL_FREQUENCIES,
    require_memory,
    require_within,
)
from mintorus.runtime.threads import blas_threads
from mintorus.torus import inputs
from mintorus.torus.dates import SECONDS, as_array
from mintorus.torus.domain import Domain, regular
from mintorus.torus.samples import Samples
from mintorus.torus.wrapping import about_their_mean, require_unwrapped

if TYPE_CHECKING:
    from mintorus.results.fit import Fit

FEWEST_ROWS = 6  # for each period, beyond one for each side term; a sinusoid alone takes three
DETECTED = 0.01  # the false-alarm probability under which a period is called one
LIKELY = 0.9
FEWEST_CYCLES = 2
RATIOS = {"half": 1 / 2, "double": 2, "third": 1 / 3, "triple": 3}


class Between(NamedTuple):
    """A range of periods, in one unit."""

    shortest: float
    longest: float
    unit: str | None

    @classmethod
    def of(cls, between: Any) -> Between:
        """The range that a user gave."""
        remedy = f"`between` must be a shortest and a longest period, not {between!r}."
        if not is_list(between) or len(between) != 2:
            raise InputError(f"{remedy} Write it as in `between=(0.2, 1.2)`.")
        try:
            first, last = (inputs.Input.of("between", end) for end in between)
        except InputError as error:
            raise InputError(f"{remedy} {error}") from None
        if not (first.period and last.period) or bool(first.time_unit) != bool(last.time_unit):
            raise InputError(f"{remedy} Give a unit for both, or for neither.")
        ratio = SECONDS[last.time_unit or "s"] / SECONDS[first.time_unit or "s"]
        if first.period >= last.period * ratio:
            raise InputError(f"{remedy} Give the shorter one first.")
        return cls(first.period, last.period * ratio, first.time_unit)

    def require_unit(self, holds_times: bool) -> None:
        if holds_times and self.unit is None:
            example = f"({self.shortest:g}d, {self.longest:g}d)"
            raise InputError(
                f"The times are dates, so the range needs a unit: `between={example}`."
            )

    def in_unit_of(self, samples: Samples) -> Between:
        """The same range, in the unit that the samples' times count."""
        unit = samples.domain.columns[0].time_unit
        if self.unit and not unit:
            raise InputError("The times have no unit, so `between` must be plain numbers too.")
        ratio = SECONDS[self.unit] / SECONDS[unit] if self.unit and unit else 1
        return Between(self.shortest * ratio, self.longest * ratio, unit)


def find_period(
    t: ArrayLike | Samples,
    y: ArrayLike | None = None,
    between: Sequence[inputs.Period] | None = None,
    *,
    sigma: ArrayLike | None = None,
    offsets: ArrayLike | None = None,
    count: int = 1,
) -> Period:
    """Find the period of a record, with its standard error, its rivals and a false-alarm chance.

    No number of harmonics is chosen: the marginal likelihood weighs shapes from a sinusoid to a
    narrow dip. Outliers, a slow trend and correlated noise are allowed for.

    Parameters
    ----------
    t : array_like of shape (M,), or Samples
        The times, as numbers, dates or durations, in any order and at any spacing. Samples bring
        their own values, sigma, offsets and covariates, and their period is ignored.
    y : array_like of shape (M,)
        The values.
    between : (shortest, longest)
        The range of periods, in the unit of `t`. For dates give a unit, as in ``("5h", "30h")``;
        the result is in that of the first. Periods near the ends are taken to be less likely.
    sigma : float or array_like, optional
        The standard deviation of each value. They weigh the rows, and the data give their scale.
    offsets : array_like of shape (M,), optional
        A label for each row, such as its band. Bands share the period. Each has its own offset,
        and its own shape if it has 8 rows or more.
    count : int, default 1
        How many independent periods to find, up to 6.

    Returns
    -------
    Period
        With `period`, `standard_error`, `probability`, `false_alarm`, `candidates`, and `samples`
        for `fit`. Further periods are in `others`.

    Raises
    ------
    InputError
        If there are too few rows, the values are constant, or the range is past a size limit.

    Examples
    --------
    >>> import numpy as np, mintorus as mt
    >>> rng = np.random.default_rng(0)
    >>> t = rng.uniform(0, 300, 80)
    >>> y = np.exp(np.sin(2 * np.pi * t / 0.7312)) + rng.normal(0, 0.1, 80)
    >>> found = mt.find_period(t, y, between=(0.2, 5))
    >>> round(found.period, 4), found.false_alarm < 1e-6
    (0.7312, True)
    >>> fit = mt.fit(found.samples)
    """
    ends = Between.of(between)
    require_within(whole(count, "count"), MAX_PERIODS_FOUND, "periods", "Lower `count`.")
    samples = _as_samples(t, y, between, sigma, offsets)
    ends = ends.in_unit_of(samples)
    _check_kind(samples)
    distinct, places = without_copies(about_their_mean(samples))
    _check(distinct, ends, count)
    rows, scale = Rows.of(distinct), usual_scale(distinct)
    within = Range.of(rows, 1 / ends.longest, 1 / ends.shortest)
    with blas_threads():
        searches = search_several(rows, within, count)
    name = samples.domain.names[0]
    periods = [float(1 / each.frequencies[0]) for each in searches]
    samples = _on(samples, [inputs.Input(name, each, None, ends.unit) for each in periods])
    curves = [periodic_part(each.best)[places] * scale for each in searches]
    residuals = remainder(searches[0].best)[places] * scale
    first, *others = (
        Period(
            candidates := _candidates(each, within),
            each.false_alarm,
            samples,
            (ends.shortest, ends.longest),
            (1 / each.outline[0], each.outline[1]),
            curve,
            residuals,
            _notes(candidates, each, within),
        )
        for each, curve in zip(searches, curves, strict=True)
    )
    return replace(first, others=tuple(others))


def fit_between(samples: Samples, between: Any, fit: Callable[[Samples], Fit]) -> Fit:
    """Find the period, and `fit` with it. The search's summary is the finding "period"."""
    found = find_period(samples, between=between)
    fitted = fit(found.samples)
    findings = {**fitted.findings, "period": found.summary()}
    return replace(fitted, findings=findings, notes=(found.remark, *found.notes, *fitted.notes))


def _as_samples(t: Any, y: Any, between: Any, sigma: Any, offsets: Any) -> Samples:
    if isinstance(t, Samples):
        if not (y is None and sigma is None and offsets is None):
            raise InputError("Samples bring their own `y`, `sigma` and `offsets`. Leave these out.")
        return t
    if y is None:
        raise InputError("Give the values `y` as well as the times.")
    times = as_array(regular(t) if is_list(t) else t)
    Between.of(between).require_unit(holds_times=times.dtype.kind in "mM")
    if times.shape[1:] not in ((), (1,)):
        raise InputError(f"The times must be one column, not of shape {times.shape}.")
    # Both ends stand in for the period, so that the times are read by the usual rules for units.
    return Samples(t, y, list(between), sigma=sigma, offsets=offsets)


def _on(samples: Samples, periods: list[inputs.Input]) -> Samples:
    moved = Samples(
        samples.x,
        samples.y,
        sigma=samples.sigma,
        value_period=samples.value_period,
        y_name=samples.y_name,
        rows=samples.rows,
        source=samples.source,
        domain=Domain(tuple(periods)),
    )
    moved.side = samples.side
    return moved


def _check_kind(samples: Samples) -> None:
    if len(samples.domain.names) > 1:
        raise InputError(f"A search takes one input, not {list(samples.domain.names)}. Choose `x`.")
    if samples.observations:
        raise InputError("A search cannot account for derivatives.")
    require_within(len(samples), MAX_SEARCHED_ROWS, "rows to search", "Average them in bins first.")
    if samples.value_period is None:
        require_unwrapped(samples)


def _check(samples: Samples, ends: Between, count: int) -> None:
    """Refuse data and ranges that cannot be searched, before any work."""
    times, side = samples.x[:, 0], samples.side
    require_memory(32 * len(times) * side.size, "these side terms", "Use fewer labels.")
    usable, needed = min(len(np.unique(times)), len(times) - side.size), FEWEST_ROWS * count + 1
    if usable < needed:
        raise InputError(
            f"Too few rows to find {'a period' if count == 1 else f'{count} periods'}: {needed} "
            f"are needed at different times, and one for each side term. There are {len(times)}."
        )
    firsts = np.unique(side.codes, return_index=True)[1]
    if (samples.y == samples.y[firsts][side.codes]).all():
        each = " within each label" if side.labels else ""
        raise InputError(f"{samples.y_name} is constant{each}, so it has no period.")
    if side.names:
        side.require_independent()
    span = float(np.ptp(times))
    if ends.shortest >= span:
        raise InputError(
            f"The record spans {span:g}, and no period from {ends.shortest:g} up repeats in it. "
            "Check the unit of `between`."
        )
    remedy = f"The record spans {span:g}. Check the unit of `between`, or raise its shorter end."
    trials = span / ends.shortest - span / ends.longest
    require_within(trials, MAX_TRIAL_FREQUENCIES, "independent frequencies to try", remedy)
    require_within(span / ends.shortest, MAX_CYCLES, "cycles to count", remedy)


def _candidates(found: Candidates, within: Range) -> tuple[Candidate, ...]:
    best, *rivals = found.frequencies.tolist()

    def relation(frequency: float, overlap: float) -> str:
        for name, ratio in RATIOS.items():
            if abs(frequency * ratio - best) * within.span < max(ratio, 1) / 2:
                return name
        return "alias" if overlap > ALIASED else "other"

    relations = ["best", *map(relation, rivals, within.overlaps(found.frequencies[1:], best))]
    columns = 1 / found.frequencies, found.errors / found.frequencies**2, found.probabilities
    return tuple(map(Candidate, *(each.tolist() for each in columns), relations))


def _notes(candidates: Sequence[Candidate], found: Candidates, within: Range) -> tuple[str, ...]:
    best, notes = candidates[0], []
    if found.false_alarm > DETECTED:
        return ("No period stands out: noise alone could give this one.",)
    double = sum(each.probability for each in candidates if each.relation == "double")
    if double > 1 - LIKELY or (double and found.may_be_half):
        notes.append(
            "The data cannot tell this period from its double, which would hold two cycles alike, "
            "as with two equal eclipses. The odds between them rest on the prior, so choose by "
            "what you know of the source."
        )
    if best.probability + double < LIKELY:
        notes.append("The data do not settle which candidate is right.")
    if within.has_aliases:
        notes.append(
            f"The times are evenly spaced, so each period under {2 / within.rate:g} fits exactly "
            "as well as a longer one. Raise the shorter end of `between` to leave them out."
        )
    if min(abs(best.period - 1 / end) for end in (within.low, within.high)) < best.standard_error:
        notes.append("The best period is at an end of the range. Widen `between`.")
    if within.span < FEWEST_CYCLES * best.period:
        notes.append("The record holds under two cycles, so it cannot show that the curve repeats.")
    return tuple(notes)
