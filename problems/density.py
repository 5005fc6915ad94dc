"""The likeliest density of some wind directions that is smooth, and nowhere negative."""

import cvxpy as cp
import numpy as np

import mintorus as mt

rng = np.random.default_rng(0)
directions = np.degrees(rng.vonmises(rng.choice([1.0, 4.0], 400, p=[0.7, 0.3]), 8))

density = mt.TrigVariable(period=360, degree=12)  # relative to the uniform one
likelihood = cp.sum(cp.log(density(directions)))
problem = cp.Problem(
    cp.Maximize(likelihood - 0.1 * density.sobolev_norm(2)),
    [density.mean() == 1, density.over() >= 0],
)

if __name__ == "__main__":
    print(mt.solve(problem))
    print("commonest direction:", density.value.maximum())
