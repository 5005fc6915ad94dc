"""A ReLU network with far more parameters than data, beside the optimal estimate and its band.

Plain gradient descent nearly meets the 12 samples from every start. Between them each network is
close to a broken line, since nothing tells it that f is smooth. This needs scikit-learn. Give a
file name, such as networks.png, to draw the result.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

import mintorus as mt

WIDTH, DEPTH, STARTS, STEPS, STEP_SIZE = 64, 2, 5, 1500, 0.25

scan = mt.read_samples(Path(__file__).parents[1] / "instances" / "butane.csv", period=360)
known = scan.take(slice(None, None, 3))


def on_circle(x):
    """The network sees cos and sin, so that it is periodic too."""
    return np.column_stack([np.cos(np.radians(x)), np.sin(np.radians(x))])


def train(seed):
    """Full batches and a fixed step, with no momentum and no penalty."""
    descent = MLPRegressor(
        hidden_layer_sizes=[WIDTH] * DEPTH,
        solver="sgd",
        batch_size=len(known),
        learning_rate_init=STEP_SIZE,
        momentum=0,
        alpha=0,
        max_iter=STEPS,
        n_iter_no_change=STEPS,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # STEPS is the rule
        descent.fit(on_circle(known.x), (known.y - known.centre) / known.scale)
    network = mt.ReluNetwork(descent.coefs_, descent.intercepts_)
    print(f"start {seed}: {network}")
    return lambda x: known.centre + known.scale * network(on_circle(x))


fit = mt.fit(known, "optimal", model_class=mt.SobolevBall(3, 150.0), noise=1e-5)
estimates = {"optimal": fit} | {f"start {seed}": train(seed) for seed in range(STARTS)}

x = np.linspace(-180, 180, 721)
lower, upper = fit.certificate.band(x)
print(f"\nThe best possible worst-case error is at most {fit.certificate.radius:.3f}.")
print(f"{'':10}{'on the samples':>16}{'on the full scan':>18}{'worst case on a grid':>22}")
for name, estimate in estimates.items():
    seen, unseen = (np.abs(estimate(each.x) - each.y).max() for each in (known, scan))
    worst = np.maximum(upper - estimate(x), estimate(x) - lower).max()
    print(f"{name:10}{seen:16.4f}{unseen:18.3f}{worst:22.3f}")

if __name__ == "__main__" and len(sys.argv) == 2:
    from matplotlib.figure import Figure

    axes = Figure(layout="constrained").subplots()
    axes.fill_between(x, lower, upper, color="0.85", label="band")
    for name, estimate in estimates.items():
        axes.plot(x, estimate(x), label=name, linewidth=2 if estimate is fit else 0.7)
    axes.plot(known.x, known.y, "ko", label="samples")
    axes.set(xlabel=scan.domain.names[0], ylabel=scan.y_name)
    axes.legend()
    axes.figure.savefig(sys.argv[1])
