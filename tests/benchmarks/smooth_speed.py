"""The default fit beside scikit-learn's Gaussian process with its search, for two inputs.

    python -m tests.benchmarks.smooth_speed

Nearly all of its few minutes go to the process.
"""

import resource

import numpy as np

import mintorus as mt
from tests.benchmarks.common import print_header, print_row, scattered, target, timed
from tests.benchmarks.peers import gaussian_process

CASES = [
    (120, 120),
    (600, 600),
    (3000, 3000),
    (1_000_000, 2000),
]  # samples for us, and for the process


def run(method, count):
    samples, x = scattered(2, count), scattered(2, 2000, seed=1).x
    seconds, model = timed(lambda: method(samples), repeats=3 if count < 1000 else 1)
    return seconds, np.sqrt(np.mean((model(x) - target(x)) ** 2))


if __name__ == "__main__":
    mt.fit(scattered(2, 300))  # imports are not timed
    ours = [run(mt.fit, count) for count, _ in CASES]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kilobytes
    print_header("samples", "smooth", "RMSE", "samples", "process", "RMSE", "times faster")
    for (count, theirs), (seconds, error) in zip(CASES, ours, strict=True):
        slow, their_error = run(gaussian_process, theirs)
        print_row(
            *(f"{count:,}", f"{seconds:.2f} s", f"{error:.1e}"),
            *(f"{theirs:,}", f"{slow:.2f} s", f"{their_error:.1e}", f"{slow / seconds:.1f}"),
        )
    print(f"\nPeak memory of smooth: {peak:.2f} GB.")
