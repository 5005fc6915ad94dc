"""The period search beside nifty-ls, on catalogues of light curves with published periods.

    python -m tests.benchmarks.periods FOLDER [--half tuning|scoring] [--stars N] [--sets s82 ...]

FOLDER holds SET_lightcurves.csv.gz (star,time,mag,err,band) and SET_periods.csv (star,period and
perhaps period2). A fixed seed splits each catalogue in two, and only the tuning half had a part in
choosing the search's constants. Both programs run on one thread, and times are processor time.
"""

import argparse
import importlib.util
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np
import pandas as pd

import mintorus as mt
from tests.benchmarks.common import print_header, print_row

RANGES = {"s82": (0.2, 1.2), "asas_eb": (0.2, 250), "ogle_cep": (0.2, 50)}
TOLERANCE = 1e-3
SAMPLES_PER_PEAK = 5  # nifty-ls's default


def sparse(rows, number):
    return rows.iloc[np.sort(np.random.default_rng([number, 0]).permutation(len(rows))[:25])]


def green(rows, number):
    return rows[rows.band == "g"]


def whole(rows, number):
    return rows


CASES = {
    "s82": {
        "g": green,
        "g, 25 epochs": lambda rows, number: sparse(green(rows, number), number),
        "five bands": whole,
    },
    "asas_eb": {"all": whole},
    "ogle_cep": {"all": whole, "25 epochs": sparse, "both modes": whole},
}


def stars(folder, name, half):
    curves = dict(list(pd.read_csv(folder / f"{name}_lightcurves.csv.gz").groupby("star")))
    catalogue = pd.read_csv(folder / f"{name}_periods.csv")
    halves = np.split(np.random.default_rng(0).permutation(len(catalogue)), [len(catalogue) // 2])
    for number in halves[half == "scoring"]:
        entry = catalogue.iloc[number]
        periods = entry.filter(regex="^period").dropna().to_numpy(float)
        yield number, curves[entry.star], periods


def ours(t, y, errors, bands, between, count):
    start = time.process_time()
    found = mt.find_period(t, y, between, sigma=errors, offsets=bands, count=count)
    return time.process_time() - start, found.periods


def nifty(t, y, bands, between):
    """Three terms and equal weights, which suit it best. Bands add their powers."""
    import nifty_ls

    low, high = 1 / between[1], 1 / between[0]
    grid = {"fmin": low, "fmax": high, "Nf": int(SAMPLES_PER_PEAK * np.ptp(t) * (high - low))}
    start, power = time.process_time(), 0
    for band in [slice(None)] if bands is None else [bands == each for each in set(bands)]:
        found = nifty_ls.lombscargle(
            t[band], y[band], nterms=3, nthreads=1, assume_sorted_t=False, **grid
        )
        power = power + found.power
    period = 1 / found.freq()[np.nanargmax(power)]
    return time.process_time() - start, [period]


class Peer:
    """nifty-ls in a child, since a singular matrix aborts its process. That counts as a miss."""

    def __init__(self):
        self.pool = ProcessPoolExecutor(1)

    def __call__(self, *arguments):
        try:
            return self.pool.submit(nifty, *arguments).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1)
            return np.nan, [np.nan]


def is_right(found, periods):
    """Whether each period found is a different one of the catalogue's."""
    close = np.abs(np.divide.outer(found, periods) - 1) < TOLERANCE
    return close.any(axis=0).sum() == len(found)


def score(chosen, pick, between, count, peer):
    results = []
    for number, curve, periods in chosen:
        rows = pick(curve, number)
        t, y, errors = (rows[key].to_numpy() for key in ("time", "mag", "err"))
        bands = rows.band.to_numpy(str) if rows.band.nunique() > 1 else None
        runs = [ours(t, y, errors, bands, between, count)]
        if peer and count == 1:
            runs.append(peer(t, y, bands, between))
        results.append([(is_right(found, periods), seconds) for seconds, found in runs])
    table = np.array(results, float)
    return 100 * table[..., 0].mean(axis=0), 1000 * np.nanmean(table[1:, :, 1], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=["tuning", "scoring"], default="scoring")
    parser.add_argument("--stars", type=int, help="the most from each catalogue")
    parser.add_argument("--sets", nargs="+", choices=RANGES, default=RANGES)
    options = parser.parse_args()
    peer = Peer() if importlib.util.find_spec("nifty_ls") else None
    print_header("set", "stars", "% right", "ms", "nifty-ls % right", "nifty-ls ms", "speed-up")
    for name in options.sets:
        listed = list(stars(options.folder, name, options.half))[: options.stars]
        for case, pick in CASES[name].items():
            count = 2 if case == "both modes" else 1
            chosen = [star for star in listed if len(star[2]) >= count]
            right, ms = score(chosen, pick, RANGES[name], count, peer)
            cells = [f"{value:.1f}" for pair in zip(right, ms, strict=True) for value in pair]
            cells += [f"{ms[1] / ms[0]:.1f}x"] if len(ms) > 1 else ["-"] * 3
            print_row(f"{name}, {case}", len(chosen), *cells)


if __name__ == "__main__":
    main()
