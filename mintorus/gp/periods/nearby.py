"""Whether a period near the stated one fits decisively better, as when that one was rounded."""

import math
from dataclasses import replace

import numpy as np

from mintorus.gp.periods.baseline import Baseline
from mintorus.gp.periods.folding import design, differentiated
from mintorus.gp.periods.periodogram import highest_peak
from mintorus.gp.periods.ranking import FIRST_HARMONICS, most_harmonics
from mintorus.gp.periods.rows import Range, Rows, without_copies
from mintorus.gp.periods.search import search
from mintorus.gp.periods.shapes import ENVELOPES, REPEAT_CHANCES, shapes
from mintorus.gp.periods.trials import SAME_PEAK
from mintorus.linalg.batch import Batch
from mintorus.runtime.limits import MAX_CYCLES
from mintorus.runtime.threads import blas_threads
from mintorus.torus.samples import Samples

FEWEST_CYCLES, FEWEST_ROWS = 2, 20
MOST_ROWS = 2000  # a random few place the period well enough, at a fixed cost
NEAR = 0.03  # relative; rounding to two digits seldom moves a period further
MOST_SLIP = 3000.0  # cycles over the record, which bounds the periodogram's length
LEAST_SLIP = 0.05  # cycles over the record; less takes under 0.5% off a sinusoid's amplitude
DECISIVE = 10.0  # a log Bayes factor
FAR = 5.0  # standard errors
SETTLING_STEPS = 3


def note_on_period(samples: Samples) -> tuple[str, ...]:
    """A note that names the better period, if there is one."""
    stated = samples.period[0]
    if samples.q > 1 or not stated or samples.value_period:
        return ()
    if not FEWEST_CYCLES <= np.ptp(samples.x) / stated <= MAX_CYCLES:
        return ()
    if len(samples) > MOST_ROWS:
        samples = samples.take(np.random.default_rng(0).choice(len(samples), MOST_ROWS, False))
    samples = without_copies(samples)[0]
    if len(samples) < FEWEST_ROWS + 2 * samples.side.size or not np.ptp(samples.y):
        return ()
    with blas_threads():
        rows = Rows.of(samples)
        frequency = _better_frequency(rows, 1 / stated) if rows.span else None
    if frequency is None:
        return ()
    unit = samples.domain.inputs[0].time_unit or ""
    named = _shortest_decimal(1 / frequency, LEAST_SLIP / 2 / (rows.span * frequency**2)) + unit
    slip = abs(frequency - 1 / stated) * rows.span
    return (
        f"The period {named} fits decisively better than the stated {stated:.10g}{unit}, which "
        f"slips by {slip:,.2f} cycles over the record and so blurs the curve. Fit again with "
        f"`period={named}`, or search a range with `between`.",
    )


def _better_frequency(rows: Rows, stated: float) -> float | None:
    reach = min(max(NEAR * stated, 0.5 / rows.span), MOST_SLIP / rows.span)
    if _is_plainly_right(rows, stated, reach):
        return None
    within = replace(Range.of(rows, stated - reach, stated + reach), rate=math.inf)
    found = search(rows, within)
    frequency, error = float(found.frequencies[0]), found.errors[0]
    if abs(frequency - stated) < max(FAR * error, LEAST_SLIP / rows.span):
        return None
    if found.false_alarm > math.exp(-DECISIVE) or not within.low < frequency < within.high:
        return None
    priors = shapes(ENVELOPES, most_harmonics(found.best.baselines), REPEAT_CHANCES[0])
    held = found.best.take(np.zeros(1, int))
    for _ in range(SETTLING_STEPS):
        held = held.at(np.array([stated])).step(priors)
    at_stated = sum(band.evidence[0] for band in held.folds) / held.copies
    return frequency if found.best.evidence[0] - at_stated > DECISIVE else None


def _is_plainly_right(rows: Rows, stated: float, reach: float) -> bool:
    """Whether it stands on the highest peak, and a score test finds no slip."""
    plain = Baseline.straight(rows)
    scales = np.sqrt(plain.weights / plain.variances)
    columns = design(plain, np.array([stated]), FIRST_HARMONICS, scales)[:, 0]
    fixed, problem = len(plain.side), Batch(columns @ columns.T, np.full(len(columns) - 1, np.inf))
    weights = problem.solve()
    left, series = columns[-1] - weights @ columns[:-1], weights[None, fixed:]
    slip = differentiated(series)[0] @ columns[fixed:-1] * rows.times
    slip -= problem.solve(columns[:-1] @ slip) @ columns[:-1]
    error = FAR * math.sqrt(left @ left / (len(left) - len(weights)) * (slip @ slip))
    if abs(slip @ left) >= max(error, LEAST_SLIP / rows.span * (slip @ slip)) / 2:
        return False
    order = 1 + int(np.abs(series.view(complex)).argmax())
    signal = (left + series[0] @ columns[fixed:-1]) * scales
    peak = highest_peak(rows.times, signal, order * stated, order * reach)
    return abs(peak) * rows.span < SAME_PEAK


def _shortest_decimal(value: float, tolerance: float) -> str:
    texts = (f"{float(f'{value:.{digits}g}'):.15g}" for digits in range(1, 16))
    return next((text for text in texts if abs(float(text) - value) <= tolerance), repr(value))
