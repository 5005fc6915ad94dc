"""How often the default fit's 95% intervals hold the truth, over repeated noisy experiments.

python -m tests.benchmarks.coverage [REPEATS]
"""

import sys

import numpy as np

import mintorus as mt
from tests.benchmarks.common import print_header, print_row

TAU = 2 * np.pi
POINTS = np.arange(90) * TAU / 90
FUNCTIONS = {
    "analytic": lambda x: np.exp(np.sin(x)) + 0.3 * np.cos(3 * x + 1),
    "torsion": lambda x: 1.4 * np.cos(3 * x) + 0.8 * np.cos(x) - 0.2 * np.cos(2 * x),
    "peaked": lambda x: 1 / (1.3 + np.cos(x - 1)) + 0.5 * np.sin(2 * x),
    "all but kinked": lambda x: 2 * np.sqrt(1.02 - np.cos(x - 1)) + 0.3 * np.sin(2 * x),
}


def coverages(f, count, noise, repeats):
    """Of the curve, pointwise; and of the rise from its lowest point to its highest."""
    truth, found = f(POINTS), []
    barrier = mt.Differences(POINTS[truth.argmax()], reference=POINTS[truth.argmin()])
    for seed in range(repeats):
        rng = np.random.default_rng([count, seed])
        x = rng.uniform(0, TAU, count)
        fit = mt.fit(mt.Samples(x, f(x) + rng.normal(0, noise, count), TAU))
        (lower, upper), (low, high) = (
            fit.confidence_interval(POINTS),
            fit.estimate(barrier).interval(),
        )
        found.append([np.mean((lower <= truth) & (truth <= upper)), low <= np.ptp(truth) <= high])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    print_header("function", "samples", "noise", "curve", "barrier")
    for name, f in FUNCTIONS.items():
        for count, noise in (30, 0.1), (150, 0.2):
            shares = coverages(f, count, noise, int(sys.argv[1]) if sys.argv[1:] else 200)
            print_row(name, count, noise, *(f"{share:.1%}" for share in shares))
