"""fit(x) against the bare call that a user could write: finufft for many points, NumPy for one.

The peers are handed angles and arrays ready for use. fit(x) gets degrees from -180 to 180, and
checks and converts them.
"""

import timeit

import finufft
import numpy as np

import mintorus as mt
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import box_shape, nufft_tolerance
from tests.benchmarks.common import print_header, print_row

POINTS = 1_000_000
rng = np.random.default_rng(0)


def random_fit(q, degree):
    samples = mt.Samples(np.zeros((1, q)), [0], period=360)
    space = Space.of(samples.domain, degree)
    model = mt.TrigPolynomial(samples.domain, space, rng.normal(size=space.size))
    return mt.Fit(model, samples, "random", status="constructed")


def race(peer, ours, calls, rounds):
    """The best time for one call of each. They take turns, so that both meet the same load."""
    assert np.allclose(peer(), ours(), rtol=0, atol=1e-8)
    times = [[timeit.timeit(work, number=calls) for work in (peer, ours)] for _ in range(rounds)]
    return np.min(times, axis=0) / calls


def many_points(q, degree):
    fit, x = random_fit(q, degree), rng.uniform(-180, 180, (POINTS, q))
    extent = fit.model.space.extent
    box = np.zeros(box_shape(extent), complex)
    box[tuple((fit.model.space.modes + extent).T)] = fit.model.amplitudes
    angles, tolerance = np.radians(x).T.copy(), nufft_tolerance(extent)
    transform = getattr(finufft, f"nufft{q}d2")
    return race(
        lambda: transform(*angles, box, eps=tolerance, isign=1).real, lambda: fit(x), 1, 12 // q
    )


def one_point(q, degree):
    fit, x = random_fit(q, degree), rng.uniform(-180, 180, q)
    k, amplitudes = fit.model.space.modes.astype(float), fit.model.amplitudes
    cosine, sine, angle = amplitudes.real.copy(), -amplitudes.imag, np.radians(x)

    def bare():
        phases = k @ angle
        return cosine @ np.cos(phases) + sine @ np.sin(phases)

    return race(bare, lambda: fit(x), 200, 25)


def main():
    print_header("job", "inputs", "degree", "peer", "fit(x)", "ratio", "target")
    for q, degree in (1, 16), (1, 1000), (2, 16), (2, 180), (3, 12):
        peer, ours = many_points(q, degree)
        cells = f"{1e3 * peer:.0f} ms", f"{1e3 * ours:.0f} ms", f"{ours / peer:.2f}", 1.5
        print_row(f"{POINTS:,} points, finufft", q, degree, *cells)
    for q, degree in (1, 4), (1, 64), (1, 5000), (2, 4), (2, 16), (2, 64), (3, 8), (6, 2):
        peer, ours = one_point(q, degree)
        cells = f"{1e6 * peer:.1f} us", f"{1e6 * ours:.1f} us", f"{ours / peer:.2f}", 2
        print_row("one point, NumPy", q, degree, *cells)


if __name__ == "__main__":
    main()
