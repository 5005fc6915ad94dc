"""Whether 95% intervals hold past the end of simulated records of many kinds.

    python -m tests.benchmarks.forecasts [RECORDS [FIRST_SEED]]

Seeds under 1000 were used to design the model. Each forecast is 43% of its record's length.
"""

import sys
import time

import numpy as np
from scipy.signal import lfilter

import mintorus as mt
from tests.benchmarks.common import print_header, print_row

TRAINED = 0.7


def season(rng, t, period):
    return np.exp(rng.uniform(0.3, 1.2) * np.sin(2 * np.pi * (t / period + rng.random())))


def walk(rng, t):
    """Of variance 1 over the part that is seen."""
    return np.cumsum(np.sqrt(np.diff(t, prepend=t[0]) / t[-1] / TRAINED) * rng.normal(size=len(t)))


def red(rng, t, correlation):
    shocks = rng.normal(size=len(t) + 200)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks)[200:]


def even(combine):
    """A record of 4 to 25 periods. `combine` is given u, which is 1 at the last row seen."""

    def make(rng):
        period = rng.choice([12, 24])
        t = np.arange(int(4 * 6.25 ** rng.random() * period / TRAINED), dtype=float)
        noise = 0.05 * 6 ** rng.random() * rng.normal(size=len(t))
        return t, combine(rng, t / t[-1] / TRAINED, season(rng, t, period), noise), period

    return make


def campaigns(level, between=False):
    """Short runs of rows, far apart. The last one or two are forecast, or one `between` others."""

    def make(rng):
        count, length = rng.choice([3, 4, 7]), rng.uniform(30, 100)
        starts = np.cumsum(rng.uniform(300, 1500, count))
        t = np.sort(np.add.outer(starts, rng.uniform(0, length, rng.integers(20, 60))).ravel())
        y = season(rng, t, 24) + level(rng, t, starts) + 0.1 * rng.normal(size=len(t))
        runs = np.searchsorted(starts, t)
        return t, y, 24, runs == 2 if between else runs > round(TRAINED * count - 0.01)

    return make


def own_levels(rng, t, starts):
    return 0.5 * rng.normal(size=len(starts) + 1)[np.searchsorted(starts, t)]


def few_rows(drift):
    def make(rng):
        rows = rng.integers(12, 25)
        t = np.sort(rng.uniform(0, 200, 3 * rows)) if rng.random() < 0.5 else 5.0 * np.arange(72)
        t, periods = t[: 2 * rows], [24, rng.uniform(7, 60)]
        y = season(rng, t, 24) + season(rng, t, periods[1]) + 0.1 * rng.normal(size=len(t))
        return t, y + drift * rng.normal() * t / t[rows], periods, t >= t[rows]

    return make


def part_of_a_year(storminess):
    """A day and a year of 40 days, of which 70% is seen."""

    def make(rng):
        t = np.arange(960.0)
        sizes = np.exp(storminess * np.sin(2 * np.pi * (t / 960 + rng.random())))
        y = season(rng, t, 24) + 0.3 * season(rng, t, 960) + 0.3 * sizes * red(rng, t, 0.8)
        return t, y, [24, 960]

    return make


def stormy(rng):
    """The noise is up to three times as large at one time of the period as at another."""
    t = np.arange(int(rng.uniform(2, 5) * 200 / TRAINED), dtype=float)
    sizes = np.exp(0.55 * np.sin(2 * np.pi * (t / 200 + rng.random())))
    return t, season(rng, t, 200) + 0.3 * sizes * red(rng, t, 0.7), 200


KINDS = {
    "independent noise": even(lambda r, u, s, e: s + e),
    "correlated noise": even(lambda r, u, s, e: s + e.std() * red(r, u, r.uniform(0.5, 0.9))),
    "a straight trend": even(lambda r, u, s, e: s + e + 2 * r.normal() * u),
    "a random walk": even(lambda r, u, s, e: s + e + 0.5 * 8 ** r.random() * walk(r, u)),
    "a walk of the slope": even(lambda r, u, s, e: s + e + 10 * walk(r, u).cumsum() * u[1]),
    "exponential growth, added": even(lambda r, u, s, e: s + e + np.exp(r.uniform(1, 3) * u)),
    "exponential growth, multiplied": even(
        lambda r, u, s, e: (3 + s + e) * np.exp(r.uniform(0.5, 2) * u)
    ),
    "growth that levels off": even(
        lambda r, u, s, e: s + e + 5 * np.tanh(3 * (u - r.uniform(0.4, 1)))
    ),
    "a slow cycle": even(
        lambda r, u, s, e: s + e + np.sin(2 * np.pi * (u * r.uniform(0.5, 2) + r.random()))
    ),
    "a season that wanders": even(lambda r, u, s, e: s + e + 0.5 * (s - s.mean()) * walk(r, u)),
    "stormy seasons": stormy,
    "campaigns, steady": campaigns(lambda r, t, starts: 0),
    "campaigns, each at its own level": campaigns(own_levels),
    "campaigns, on a random walk": campaigns(lambda r, t, starts: walk(r, t)),
    "12 to 24 rows, two periods": few_rows(0),
    "that, and a trend": few_rows(1),
    "campaigns, on a line": campaigns(lambda r, t, starts: 2 * r.normal() * t / t[-1]),
    "between campaigns at their own levels": campaigns(own_levels, between=True),
    "between campaigns on a random walk": campaigns(lambda r, t, _: walk(r, t), between=True),
    "part of a steady year": part_of_a_year(0),
    "part of a stormy year": part_of_a_year(0.55),
}


def forecast(make, seed):
    """The share inside, the interval's width, its score (Gneiting and Raftery), RMSE, and time."""
    t, y, period, *held = make(np.random.default_rng(seed))
    unseen = held[0] if held else t >= t[int(TRAINED * len(t))]
    seen = ~unseen
    start = time.process_time()
    fit = mt.fit(mt.Samples(t[seen], y[seen], period=period))
    seconds, (low, high), y = (
        time.process_time() - start,
        fit.prediction_interval(t[unseen]),
        y[unseen],
    )
    misses, width = np.abs(y - y.clip(low, high)), np.mean(high - low)
    error = np.sqrt(np.mean((fit(t[unseen]) - y) ** 2))
    return np.mean(misses == 0), width, width + 40 * misses.mean(), error, seconds


def main(records=40, first=1000, kinds=KINDS):
    print_header("record", "inside 95%", "under half inside", "width", "score", "RMSE", "seconds")
    for name in kinds:
        seeds = ([list(KINDS).index(name), first + j] for j in range(records))
        inside, *rest = np.transpose([forecast(KINDS[name], seed) for seed in seeds])
        means = (f"{each:.3g}" for each in np.exp(np.log(rest).mean(axis=1)))
        print_row(name, f"{inside.mean():.0%}", f"{np.mean(inside < 0.5):.0%}", *means)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
