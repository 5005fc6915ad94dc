"""Many default fits of 120 samples each on one worker, beside scikit-learn's Gaussian process.

    python -m tests.benchmarks.many_fits

The process searches from one start, and takes no sigma. Errors are RMS against the truth.
"""

import time

import numpy as np
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import mintorus as mt
from tests.benchmarks.common import print_header, print_row, scattered, target
from tests.benchmarks.peers import gaussian_process

GROUPS, SAMPLES = 20, 120


def light_curve(seed, cycles=1):
    """A pulsating star's sawtooth, with errors of 3 to 10% of its first harmonic."""
    rng, k = np.random.default_rng(seed), np.arange(1, 9)
    sizes, phases = rng.uniform(0.3, 0.65) ** (k - 1), k * rng.uniform(0, 6) + rng.normal(0, 0.3, 8)

    def curve(t):
        return np.sin(2 * np.pi * np.outer(t, k) + phases) @ sizes

    t, sigma = rng.uniform(0, cycles, SAMPLES), rng.uniform(0.03, 0.1, SAMPLES)
    new = rng.uniform(0, cycles, 500)
    return mt.Samples(t, curve(t) + rng.normal(0, sigma), 1, sigma=sigma), new, curve(new)


def analytic(q, seed):
    """With two inputs it has hidden symmetries, which the fit finds."""
    new = scattered(q, 500, seed=1000).x.reshape(-1, q)
    return scattered(q, SAMPLES, seed), new, target(new)


def random_surface(seed):
    rng, k = np.random.default_rng(seed), np.mgrid[:8, -7:8].reshape(2, -1).T
    sizes, phases = rng.normal(size=len(k)) * np.exp(-np.hypot(*k.T)), rng.uniform(0, 7, len(k))
    x = rng.uniform(0, 2 * np.pi, (SAMPLES + 500, 2))
    y = np.cos(x @ k.T + phases) @ sizes
    noisy = y[:SAMPLES] + rng.normal(0, 0.02, SAMPLES)
    return mt.Samples(x[:SAMPLES], noisy, "2pi"), x[SAMPLES:], y[SAMPLES:]


KINDS = {
    "light curves, folded": light_curve,
    "light curves of 1,000 cycles": lambda seed: light_curve(seed, 1000),
    "analytic, one input": lambda seed: analytic(1, seed),
    "random surfaces, two inputs": random_surface,
    "symmetric surface, two inputs": lambda seed: analytic(2, seed),
}


def measure(method, cases):
    """The milliseconds for each fit, and the geometric mean of their errors."""
    start = time.process_time()
    with threadpool_limits(1):  # or idle threads would spin, and count against the process
        models = method([samples for samples, _, _ in cases])
    seconds = time.process_time() - start
    errors = [model(x) - truth for model, (_, x, truth) in zip(models, cases, strict=True)]
    return 1000 * seconds / len(cases), gmean(np.sqrt(np.mean(np.square(errors), axis=1)))


if __name__ == "__main__":
    methods = lambda groups: mt.fit_many(groups, jobs=1), lambda g: list(map(gaussian_process, g))
    print_header("data", "smooth", "error", "process", "error", "times faster")
    for name, kind in KINDS.items():
        for method in methods:  # imports are not timed
            measure(method, [kind(GROUPS)])
        cases = [kind(seed) for seed in range(GROUPS)]
        (ours, error), (theirs, their_error) = (measure(method, cases) for method in methods)
        cells = f"{ours:.1f} ms", f"{error:.2g}", f"{theirs:.1f} ms", f"{their_error:.2g}"
        print_row(name, *cells, f"{theirs / ours:.1f}")
