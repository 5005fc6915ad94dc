"""Held-out error and prediction intervals of the default fit, beside its peers.

    python -m tests.benchmarks.accuracy [FOLDER] [--splits N]

FOLDER holds sets.json, which maps each set's name to its periods (null for an input that does not
wrap), and NAME.csv in it or in its subfolder clean: a header, the inputs, then the value. Without
a folder, only the analytic functions are run.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.stats import gmean, norm

import mintorus as mt
from tests.benchmarks.common import print_header, print_row, scattered, target
from tests.benchmarks.peers import PEERS, gaussian_process

MOST_TRAINING_ROWS = 600
LEVEL = 0.95
ARC = 0.1  # of the first input's range, held out in one piece
BAND_LIMITED = 1e-8  # a set that a peer recovers to this share of its range is left out of the mean


def read_sets(folder):
    for name, periods in json.loads((folder / "sets.json").read_text()).items():
        path = next(
            p for p in (folder / f"{name}.csv", folder / "clean" / f"{name}.csv") if p.exists()
        )
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        x, y = table[:, :-1], table[:, -1]
        ends = [None if p else (c.min(), c.max()) for p, c in zip(periods, x.T, strict=True)]
        yield name, mt.Samples(x, y, period=periods, interval=ends)


def splits(samples, count):
    for seed in range(count):
        order = np.random.default_rng(seed).permutation(len(samples))
        size = min(MOST_TRAINING_ROWS, int(0.6 * len(samples)))
        yield samples.take(order[:size]), samples.take(order[size:])


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def measure(samples, count):
    """Each method's mean RMSE; and ours and the process's errors and half-widths, pooled."""
    errors, ours, theirs = {}, [], []
    for train, test in splits(samples, count):
        models = {"smooth": mt.fit(train)} | {name: peer(train) for name, peer in PEERS.items()}
        for name, model in models.items():
            if model:
                errors.setdefault(name, []).append(rms(model(test.x) - test.y))
        ours.append(errors_and_widths(models["smooth"], test))
        mean, deviation = models["process"](test.x, return_std=True)
        theirs.append([np.abs(mean - test.y), norm.ppf((1 + LEVEL) / 2) * deviation])
    return (
        {name: np.mean(each) for name, each in errors.items()},
        np.hstack(ours),
        np.hstack(theirs),
    )


def errors_and_widths(fit, test):
    lower, upper = fit.prediction_interval(test.x, LEVEL)
    return np.abs(fit(test.x) - test.y), (upper - lower) / 2


def coverage(errors, widths):
    return np.mean(errors <= widths)


def width_at(share, errors, widths):
    """The mean width, once the intervals are scaled to cover this share of the errors."""
    return np.quantile(errors / widths, share) * widths.mean()


def arc_coverage(samples):
    """The coverage on arcs of the first input that hold no training row."""
    turn = samples.angles[:, 0] / (np.pi if 0 in samples.domain.even else 2 * np.pi)
    pooled = []
    for start in np.arange(0.05, 1 - ARC, 0.2):
        inside = (start <= turn) & (turn < start + ARC)
        if inside.any():
            rest = np.random.default_rng(0).permutation(np.flatnonzero(~inside))
            fit = mt.fit(samples.take(rest[:MOST_TRAINING_ROWS]))
            pooled.append(errors_and_widths(fit, samples.take(inside)))
    return coverage(*np.hstack(pooled))


def real_sets(folder, count):
    print_header("set", "smooth", *PEERS, "smooth / best peer")
    ratios, intervals = [], []
    for name, samples in read_sets(folder):
        errors, ours, theirs = measure(samples, count)
        best = min(error for method, error in errors.items() if method != "smooth")
        if best > BAND_LIMITED * np.ptp(samples.y):
            ratios.append(errors["smooth"] / best)
        cells = [f"{errors[each]:.3g}" if each in errors else "" for each in ["smooth", *PEERS]]
        print_row(name, *cells, f"{errors['smooth'] / best:.2f}")
        width = width_at(LEVEL, *ours) / width_at(LEVEL, *theirs)
        shares = [
            f"{share:.1%}" for share in (coverage(*ours), coverage(*theirs), arc_coverage(samples))
        ]
        intervals.append(
            [
                name,
                ours.shape[1],
                *shares[:2],
                f"{width:.2g}" if width < 0.1 else f"{width:.2f}",
                shares[2],
            ]
        )
    print(
        f"\nGeometric mean {gmean(ratios):.2f}, worst {max(ratios):.2f}, over {len(ratios)} sets.\n"
    )
    print_header("set", "held out", "covered", "by the process", "width / process's", "on arcs")
    for row in intervals:
        print_row(*row)
    print()


def analytic_functions():
    print_header("inputs", "samples", "smooth, max error", "process, max error")
    for q, count in (1, 20), (1, 40), (2, 100), (2, 300), (3, 300):
        samples, x = scattered(q, count, noise=0), scattered(q, 2000, seed=1).x
        errors = [np.abs(fit(samples)(x) - target(x)).max() for fit in (mt.fit, gaussian_process)]
        print_row(q, count, *(f"{error:.1e}" for error in errors))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.folder:
        real_sets(arguments.folder, arguments.splits)
    analytic_functions()
