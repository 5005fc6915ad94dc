"""Held-out error and prediction intervals of the default fit, beside its peers.

    python -m tests.benchmarks.accuracy [FOLDER] [--packages FOLDER] [--splits N]

FOLDER holds sets.json, which maps each set's name to its periods (null for an input that does not
wrap), and NAME.csv in it or in its subfolder clean: a header, the inputs, then the value. The
script packaged.py says what to install for --packages. Without either, analytic functions are run.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean

import mintorus as mt
from tests.benchmarks.common import print_header, print_row, remembered, scattered, target
from tests.benchmarks.packaged import read_packaged
from tests.benchmarks.peers import PEERS, gaussian_process

MOST_TRAINING_ROWS, MOST_CHECKED_ROWS = 600, 500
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


def peer_errors(train, test):
    """The RMSE of each peer that applies."""
    models = {name: peer(train) for name, peer in PEERS.items()}
    return {name: rms(model(test.x) - test.y) for name, model in models.items() if model}


def covered(fit, test):
    test = test.take(slice(MOST_CHECKED_ROWS))
    lower, upper = fit.prediction_interval(test.x, LEVEL)
    return (lower <= test.y) & (test.y <= upper)


def covered_on_arcs(samples):
    """On arcs of the first input that hold no training row."""
    turn = samples.angles[:, 0] / (np.pi if 0 in samples.domain.even else 2 * np.pi)
    order = np.random.default_rng(0).permutation(len(samples))
    for start in np.arange(0.05, 1 - ARC, 0.2):
        inside = ((start <= turn) & (turn < start + ARC))[order]
        if inside.any():
            fit = mt.fit(samples.take(order[~inside][:MOST_TRAINING_ROWS]))
            yield covered(fit, samples.take(order[inside]))


def real_sets(sets, count):
    print_header("set", "smooth", *PEERS, "smooth / best peer", "covered", "on arcs")
    ratios = []
    for name, samples in sets:
        errors, inside = [], []
        for train, test in splits(samples, count):
            fit = mt.fit(train)
            peers = remembered(f"{name} {train.y.sum():.9g}", partial(peer_errors, train, test))
            errors.append(peers | {"smooth": rms(fit(test.x) - test.y)})
            inside.append(covered(fit, test))
        means = {method: np.mean([each[method] for each in errors]) for method in errors[0]}
        best = min(error for method, error in means.items() if method != "smooth")
        if best > BAND_LIMITED * np.ptp(samples.y):
            ratios.append(means["smooth"] / best)
        cells = [f"{means[each]:.3g}" if each in means else "" for each in ["smooth", *PEERS]]
        shares = [np.hstack(each).mean() for each in (inside, list(covered_on_arcs(samples)))]
        print_row(name, *cells, f"{means['smooth'] / best:.2f}", *(f"{s:.1%}" for s in shares))
    print(f"\nGeometric mean {gmean(ratios):.2f}, worst {max(ratios):.2f}, of {len(ratios)} sets.")


def analytic_functions():
    print_header("inputs", "samples", "smooth, max error", "process, max error")
    for q, count in (1, 20), (1, 40), (2, 100), (2, 300), (3, 300):
        samples, x = scattered(q, count, noise=0), scattered(q, 2000, seed=1).x
        errors = [np.abs(fit(samples)(x) - target(x)).max() for fit in (mt.fit, gaussian_process)]
        print_row(q, count, *(f"{error:.1e}" for error in errors))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--packages", type=Path)
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.packages:
        real_sets(read_packaged(arguments.packages), arguments.splits)
    if arguments.folder:
        real_sets(read_sets(arguments.folder), arguments.splits)
    if not (arguments.packages or arguments.folder):
        analytic_functions()
