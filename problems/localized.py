"""R_N over the kernel translates near the data, beside the full problem, on a small patch."""

import numpy as np

import mintorus as mt
from mintorus.cli.output import aligned

# The number of inputs, the degree, the samples, and the side of their patch in radians.
CASES = [(1, 128, 60, 0.8), (2, 12, 60, 1.2)]


def f(x):
    return np.sin(3 * x.sum(axis=1)) + np.abs(x[:, 0] - 1.4)


def compare(q, degree, count, side):
    rng = np.random.default_rng(0)
    x, unseen = 1 + side * rng.random((count, q)), 1 + side * rng.uniform(0.1, 0.9, (1000, q))
    samples = mt.Samples(x, f(x), period="2pi")
    for estimator in ("regularized", "localized"):
        fit = mt.fit(samples, estimator, degree=degree)
        yield {
            "inputs": q,
            "covered": f"{(side / (2 * np.pi)) ** q:.0%}",
            "estimator": estimator,
            "parameters": fit.findings.get("parameters", fit.polynomial.space.size),
            "R_N": fit.objective,
            "test_error": float(np.abs(fit(unseen) - f(unseen)).max()),
        }


if __name__ == "__main__":
    print(aligned([record for case in CASES for record in compare(*case)], digits=3))
