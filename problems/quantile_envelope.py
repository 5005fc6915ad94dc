"""Curves for the 10% and 90% quantiles of a daily load, which cross at no time of day."""

import cvxpy as cp
import numpy as np

import mintorus as mt

rng = np.random.default_rng(0)
hours = rng.uniform(0, 24, 1000)
wave = np.sin(2 * np.pi * hours / 24)
load = 10 + 3 * wave + (1 + wave) * rng.normal(size=len(hours))


def pinball(errors, level):
    return cp.sum(cp.maximum(level * errors, (level - 1) * errors))


low, high = (mt.TrigVariable(period=24, degree=6) for _ in range(2))
loss = pinball(load - low(hours), 0.1) + pinball(load - high(hours), 0.9)
problem = cp.Problem(cp.Minimize(loss), [high.over() >= low.over()])

if __name__ == "__main__":
    print(mt.solve(problem))
    print("share between them:", np.mean((low.value(hours) <= load) & (load <= high.value(hours))))
