"""Deep networks beside the shallow default and a Gaussian process, on random compositions.

    python -m tests.benchmarks.deep [pair|tree|nine|wrong] [--count N]

Errors are the largest over 5000 new points, for functions of unit variance. The families take
turns. The search was tuned on seeds below 1000 only.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

import mintorus as mt
from tests.benchmarks.common import print_header, print_row, timed
from tests.networks.deep.compositions import NINE, PAIR, TREE, Composition

FIRST_SEED = 1000
FAMILIES = ("polynomial", "analytic")
CASES = {"pair": (PAIR, 1000), "tree": (TREE, 5000), "nine": (NINE, 5000)}
GRAPHS = {
    "the right graph": PAIR,
    "more edges than needed": {"u": [0, 1], "v": [1, 2, 3], "out": ["u", "v"]},
    "inputs paired wrongly": {"u": [0, 2], "v": [1, 3], "out": ["u", "v"]},
    "an input left out": {"u": [0, 1], "v": [2], "out": ["u", "v"]},
}


def gaussian_process(samples):
    """Matern 5/2 on the cosine and sine of each angle, with one length for each column."""

    def features(x):
        return np.hstack([np.cos(x), np.sin(x)])

    kernel = ConstantKernel() * Matern(np.ones(2 * samples.q), nu=2.5) + WhiteKernel(1e-2)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        process = GaussianProcessRegressor(kernel, normalize_y=True)
        process.fit(features(samples.x), samples.y)
    return lambda x: process.predict(features(x))


def compare(case, count):
    graph, rows = CASES[case]
    methods = {"deep": partial(mt.fit, estimator="deep", graph=graph), "shallow": mt.fit}
    if case == "pair":  # at 5000 samples the process needs many gigabytes
        methods["Gaussian process"] = gaussian_process
    print_header(
        "seed", "family", *(f"{name} {what}" for name in methods for what in ("error", "s"))
    )
    results = []
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        f = Composition(graph, seed, family := FAMILIES[seed % 2], gentle=case == "nine")
        fits = [timed(partial(method, f.samples(rows, seed))) for method in methods.values()]
        results.append([(f.largest_error(fit), seconds) for seconds, fit in fits])
        print_row(seed, family, *(f"{value:.2g}" for value in np.ravel(results[-1])))
    print_row("median", "", *(f"{value:.2g}" for value in np.median(results, axis=0).ravel()))
    print(
        f"\n{sum(result[0][0] < 0.05 for result in results)} of {count} deep fits are below 0.05."
    )


def wrong_graphs():
    f = Composition(PAIR, FIRST_SEED + 1, "analytic")
    samples = f.samples(1000, FIRST_SEED + 1)
    print_header("model", "reported held-out RMS", "largest error", "warned")
    for name, graph in GRAPHS.items():
        fit = mt.fit(samples, "deep", graph=graph)
        warned = "yes" if "the graph is wrong" in fit.notes[-1] else "no"
        print_row(
            name, f"{fit.findings['held_out_rms']:.2g}", f"{f.largest_error(fit):.2g}", warned
        )
    print_row("shallow", "", f"{f.largest_error(mt.fit(samples)):.2g}", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", default="pair", choices=[*CASES, "wrong"])
    parser.add_argument("--count", type=int, default=2, help="compositions to fit")
    arguments = parser.parse_args()
    if arguments.case == "wrong":
        wrong_graphs()
    else:
        compare(arguments.case, arguments.count)
