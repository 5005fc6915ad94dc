"""The butane scan with three rows spoilt, fitted by the Huber loss, which is not drawn to them."""

from pathlib import Path

import cvxpy as cp

import mintorus as mt

scan = mt.read_samples(Path(__file__).parents[1] / "instances" / "butane.csv", period=360)
energies = scan.y.copy()
energies[[4, 15, 29]] += [3, -2, 4]
spoilt = mt.Samples(scan.x, energies, period=360)

T = mt.TrigVariable(spoilt, degree=10)
weight = cp.Parameter(nonneg=True, value=1e-3, name="weight")
loss = cp.sum(cp.huber(T(spoilt.x) - spoilt.y, 0.05))
problem = cp.Problem(cp.Minimize(loss + weight * T.sobolev_norm(2)))

if __name__ == "__main__":
    print(mt.solve(problem))
