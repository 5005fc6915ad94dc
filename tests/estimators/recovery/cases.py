"""Members of Sobolev balls on the circle, and answers that do not come from the package."""

import numpy as np

import mintorus as mt

TAU = 2 * np.pi
GRID = np.arange(4096) * TAU / 4096


def sobolev_norm(values, order):
    """The norm of the function with these values on GRID."""
    k = np.fft.fftfreq(len(GRID), 1 / len(GRID))
    return np.linalg.norm((1 + k**2) ** (order / 2) * np.fft.fft(values, norm="forward"))


def member(seed, order, radius=1.0):
    """A function on the ball's surface, with frequencies far beyond those of any fit here."""
    rng, k = np.random.default_rng(seed), np.arange(1500)
    parts = (rng.normal(size=len(k)) + 1j * rng.normal(size=len(k)) * (k > 0)) / (1 + k) ** 0.5
    parts *= radius / np.linalg.norm(parts) * np.where(k, 2**0.5, 1) * (1 + k**2) ** (-order / 2)
    domain = mt.Domain.of(1, TAU)
    return mt.TrigPolynomial.from_amplitudes(domain, k[:, None], parts)


def scattered(f, count, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    x = (np.arange(count) + rng.uniform(0, 0.8, count)) * TAU / count
    return mt.Samples(x, f(x) + noise * rng.choice([-1, 1], count), period=TAU)


def kernel(a, b, order):
    """The reproducing kernel of order 1 or 2, in closed form."""
    t = np.pi - np.abs(np.subtract.outer(a, b)) % TAU
    first = np.pi * np.cosh(t) / np.sinh(np.pi)
    return first if order == 1 else first / 2 * (1 + np.pi / np.tanh(np.pi) - t * np.tanh(t))


def centre(samples, order, y=None):
    """The Chebyshev centre for exact data, on GRID."""
    x = samples.x[:, 0]
    return kernel(GRID, x, order) @ np.linalg.solve(
        kernel(x, x, order), samples.y if y is None else y
    )


def design(x, degree):
    """A basis of H_degree that is orthonormal in the norm of order 1."""
    k = np.arange(1, degree)
    waves = np.exp(1j * np.outer(x, k)) * np.sqrt(2 / (1 + k**2))
    return np.column_stack([np.ones(len(x)), waves.real, waves.imag])
