"""The methods that people use today. Each takes samples and returns a function of x."""

import itertools
import warnings

import numpy as np
from scipy.interpolate import CubicSpline, RBFInterpolator
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.model_selection import KFold

DEGREES = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64, 85, 100, 128]


def embed(domain, x):
    """Each periodic input as its cosine and sine, and each interval as -1 to 1."""
    angles = domain.angles(x)
    return np.column_stack([np.cos(angles), np.delete(np.sin(angles), domain.even, axis=1)])


def gaussian_process(samples, lengths=(1.0,)):
    """Matern 5/2 with one length per column, plus white noise, by marginal likelihood.

    The search starts from each of `lengths`, and the likeliest result is kept.
    """
    points = embed(samples.domain, samples.x)

    def search(length):
        matern = Matern(np.full(points.shape[1], length), (1e-2, 1e3), nu=2.5)
        kernel = ConstantKernel() * matern + WhiteKernel(1e-2, (1e-12, 10))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return GaussianProcessRegressor(kernel, normalize_y=True).fit(points, samples.y)

    process = max(map(search, lengths), key=lambda each: each.log_marginal_likelihood_value_)
    return lambda x, **options: process.predict(embed(samples.domain, x), **options)


def fourier(samples):
    """Plain tensor least squares, with the degree of each input by leave-one-out."""
    domain, y = samples.domain, samples.y

    def basis(x, degrees):
        matrix = np.ones((len(x), 1))
        for j, (angle, degree) in enumerate(zip(domain.angles(x).T, degrees, strict=True)):
            phases = np.outer(angle, np.arange(degree + 1))
            waves = [np.cos(phases)] + [np.sin(phases[:, 1:])] * (j not in domain.even)
            matrix = (matrix[:, :, None] * np.hstack(waves)[:, None]).reshape(len(x), -1)
        return matrix

    def size(degrees):
        return np.prod([1 + n * (1 + (j not in domain.even)) for j, n in enumerate(degrees)])

    def leave_one_out(degrees):
        q = np.linalg.qr(basis(samples.x, degrees))[0]
        return np.mean(((y - q @ (y @ q)) / np.maximum(1 - (q**2).sum(axis=1), 1e-12)) ** 2)

    choices = itertools.product(DEGREES, repeat=samples.q)
    affordable = [degrees for degrees in choices if size(degrees) <= 0.8 * len(y)]
    best = min(affordable, key=leave_one_out, default=(1,) * samples.q)
    coefficients = np.linalg.lstsq(basis(samples.x, best), y)[0]
    return lambda x: basis(x, best) @ coefficients


def radial_basis(samples):
    """SciPy's thin-plate spline, with its smoothing by five-fold cross-validation."""
    points, y = embed(samples.domain, samples.x), samples.y

    def error(smoothing):
        return sum(
            np.sum((RBFInterpolator(points[a], y[a], smoothing=smoothing)(points[b]) - y[b]) ** 2)
            for a, b in KFold(5).split(y)
        )

    model = RBFInterpolator(points, y, smoothing=min([1e-9, *np.logspace(-4, 2, 7)], key=error))
    return lambda x: model(embed(samples.domain, x))


def spline(samples):
    """SciPy's periodic cubic spline, where there is one periodic input; else None."""
    if samples.q > 1 or samples.domain.even:
        return None
    angles, first = np.unique(samples.angles[:, 0].round(9), return_index=True)
    y = samples.y[first]
    model = CubicSpline([*angles, angles[0] + 2 * np.pi], [*y, y[0]], bc_type="periodic")
    return lambda x: model(samples.domain.angles(x)[:, 0])


def straight_lines(samples):
    """Linear interpolation round the circle."""
    angles, domain = samples.angles[:, 0], samples.domain
    return lambda x: np.interp(domain.angles(x)[:, 0], angles, samples.y, period=2 * np.pi)


PEERS = {
    # From one start its search often ends in a poor local optimum.
    "process": lambda samples: gaussian_process(samples, lengths=(1.0, 0.2)),
    "Fourier": fourier,
    "RBF": radial_basis,
    "spline": spline,
}
