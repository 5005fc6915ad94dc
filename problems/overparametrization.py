"""Training and test error against the number of parameters, for 41 samples of |cos x|.

python problems/overparametrization.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import mintorus as mt
from mintorus.cli.output import aligned

COUNT = 41
STRAYS = {"nearly even": 0.2, "scattered": 1}  # how far a point may be from a grid, in spacings
DEGREES = [4, 8, 14, 21, 22, 24, 28, 33, 41, 50, 64, 128]
ESTIMATORS = {"minimal-degree": "*", "kernel": "s", "exact": "^", "regularized": "o"}
TEST_POINTS = np.linspace(0, 2 * np.pi, 2048, endpoint=False)
ZERO = 1e-12  # an error of rounding is drawn here


def f(x):
    return np.abs(np.cos(x))


def degrees(estimator):
    """Interpolation needs as many parameters as samples, and the kernel needs more."""
    least = {"regularized": 0, "exact": COUNT, "kernel": COUNT + 1}.get(estimator)
    return [None] if least is None else [N for N in DEGREES if least <= 2 * N - 1]


def measure(points, estimator):
    strays = STRAYS[points] * np.random.default_rng(0).uniform(-1, 1, COUNT)
    x = 2 * np.pi * (np.arange(COUNT) + strays) / COUNT
    for degree in degrees(estimator):
        fit = mt.fit(mt.Samples(x, f(x), period="2pi"), estimator, degree=degree)
        yield {
            "points": points,
            "estimator": estimator,
            "parameters": fit.polynomial.space.size,
            "training_error": fit.training_error,
            "test_error": float(np.abs(fit(TEST_POINTS) - f(TEST_POINTS)).max()),
        }


def draw(curves):
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey="col")
    for (points, estimator), records in curves.items():
        marker = ESTIMATORS[estimator]
        style = {"markersize": 14, "zorder": 3} if marker == "*" else {"markersize": 4}
        for column, key in enumerate(("training_error", "test_error")):
            panel = panels[list(STRAYS).index(points), column]
            counts, errors = np.transpose([(each["parameters"], each[key]) for each in records])
            panel.loglog(counts, np.maximum(errors, ZERO), f"{marker}-", label=estimator, **style)
            panel.set_title(f"{points} points: largest {key.replace('_', ' ')}")
    for panel in panels.flat:
        panel.axvline(COUNT, color="0.6", linestyle=":", label="as many as samples")
    panels[0, 0].legend()
    figure.supxlabel(f"parameters (errors below {ZERO:g} are drawn at that level)")
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
    curves = {(p, name): list(measure(p, name)) for p in STRAYS for name in ESTIMATORS}
    print(aligned([record for records in curves.values() for record in records], digits=3))
    folder.mkdir(parents=True, exist_ok=True)
    draw(curves).savefig(folder / "overparametrization.png", dpi=100)
    print("wrote", folder / "overparametrization.png", file=sys.stderr)
