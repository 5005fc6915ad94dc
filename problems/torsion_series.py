"""The force-field series for butane with the least worst error, exact at the anti minimum."""

from pathlib import Path

import cvxpy as cp

import mintorus as mt

scan = mt.read_samples(Path(__file__).parents[1] / "instances" / "butane.csv", period=360)

T = mt.TrigVariable(scan, frequencies=[0, 1, 2, 3, 6], symmetry="even")
problem = cp.Problem(cp.Minimize(cp.norm_inf(T(scan.x) - scan.y)), [T([180]) == 0])

fit = mt.solve(problem)
print(fit)
