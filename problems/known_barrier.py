"""Fill the gap in the butane scan, given that a barrier of at least 3.5 kcal/mol stands at 120."""

from pathlib import Path

import cvxpy as cp

import mintorus as mt

scan = mt.read_samples(Path(__file__).parents[1] / "instances" / "butane_gap.csv", period=360)

T = mt.TrigVariable(scan, degree=24)
problem = cp.Problem(
    cp.Minimize(T.sobolev_norm(3)),
    [cp.abs(T(scan.x) - scan.y) <= 1e-3, T([120]) >= 3.5, T.derivative(0)([120]) == 0],
)

if __name__ == "__main__":
    print(mt.solve(problem))
