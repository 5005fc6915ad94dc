"""The whole `kernel` fit at about 4,000 well-separated points, beside a dense solve of (3.1).

The dense solve is given the degree, builds its matrix by transforms, and checks nothing.
"""

import time
import tracemalloc

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import mintorus as mt

# Inputs, points per input, their jitter in spacings, and the degree: the default, which gives up
# some conditioning to keep constants, or 4 sqrt(q) over the spacing.
CASES = [
    (1, 4000, 0.2, None),
    (2, 63, 0.1, None),
    (2, 63, 0.1, 57),
    (3, 16, 0.05, None),
    (3, 16, 0.05, 18),
]


def dense(samples, degree):
    kernel = mt.Kernel(samples.domain, degree)
    at = kernel.at(samples.angles)
    factor = cho_factor(at.kernel(kernel.variances), overwrite_a=True, check_finite=False)
    return kernel.translates(at, cho_solve(factor, samples.y))


def timed(job, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def row(q, count, jitter, chosen):
    rng = np.random.default_rng(0)
    nodes = np.indices((count,) * q).reshape(q, -1).T
    x = (nodes + rng.uniform(-jitter, jitter, nodes.shape)) / count
    y = np.abs(np.cos(2 * np.pi * x.sum(axis=1)))

    def ours(degree=chosen):
        return mt.fit(mt.Samples(x, y, period=1), "kernel", degree=degree)

    choosing, fit = timed(ours, 1 if q > 2 else 2)
    given, _ = timed(lambda: ours(fit.degree), 3)
    peer, polynomial = timed(lambda: dense(fit.samples, fit.degree), 1)
    tracemalloc.start()
    ours()
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    unseen = rng.random((1000, q))
    apart = np.abs(fit(unseen) - polynomial(unseen)).max()
    search = "-" if chosen else f"{choosing:.3f}"
    return (
        f"| {q} | {len(x):,} | {fit.degree} | {fit.findings['condition_number']:.3g} | {peer:.2f} "
        f"| {given:.3f} | {peer / given:.0f}x | {search} | {memory / 1e6:.1f} | {apart:.0e} |"
    )


if __name__ == "__main__":
    print(
        "| inputs | points | degree | condition | dense (s) | kernel (s) | faster "
        "| choosing the degree too (s) | memory (MB) | difference |\n" + "|---" * 10 + "|"
    )
    for case in CASES:
        print(row(*case), flush=True)
