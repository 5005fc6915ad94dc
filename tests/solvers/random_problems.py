"""Seeded random DCP problems, each in two forms: as given, and in other units.

In other units every variable is `unit` times as large, the objective `gain` times, and each
constraint is multiplied by a factor of its own. The answer follows from that of the plain form.
"""

import cvxpy as cp
import numpy as np

import mintorus as mt

LINEAR_LOSSES = [
    lambda e, u: cp.norm1(e),
    lambda e, u: 5 * cp.max(cp.abs(e)),
    lambda e, u: cp.sum(cp.maximum(0.8 * e, -0.2 * e)),
    lambda e, u: cp.sum(cp.pos(e)) + 2 * cp.sum(cp.neg(e)),
    lambda e, u: cp.sum_largest(cp.abs(e), 3),
    lambda e, u: cp.sum(cp.pos(cp.abs(e) - 0.1 * u)) + 0.1 * cp.norm1(cp.diff(e)),
]
CURVED_LOSSES = [
    lambda e, u: cp.sum_squares(e) / u,
    lambda e, u: cp.norm(e),
    lambda e, u: cp.sum(cp.huber(e, 0.2 * u)) / u,
    lambda e, u: cp.pnorm(e, 3),
    lambda e, u: cp.sum(cp.norm(cp.vstack([e[1:], e[:-1]]), axis=0)),
    lambda e, u: u * cp.sum(cp.exp(e / u) - e / u),
    lambda e, u: u * cp.sum(cp.logistic(e / u) - e / u / 2),
    lambda e, u: u * cp.log_sum_exp(cp.hstack([e, -e]) / u),
    lambda e, u: cp.quad_form(e, np.eye(e.size) + 0.3) / u,
]


def build(seed, unit=1.0, gain=1.0, spread=0, weight=1.0):
    """The problem, and the factor of each of its constraints. `weight` is on the penalty."""
    rng = np.random.default_rng(seed)
    linear, q, count = rng.random() < 0.4, rng.integers(1, 3), rng.choice([12, 30, 70])
    x = rng.uniform(0, 1, (count, q))
    y = unit * (2 + np.sin(2 * np.pi * x[:, 0]) + 0.3 * rng.normal(size=count))
    T = mt.TrigVariable(period=[1] * q, degree=rng.integers(2, 6 if q == 1 else 4))
    model, terms, limits = T(x), [], []
    if rng.random() < 0.3:
        model += rng.normal(size=(count, 2)) @ cp.Variable(2, nonneg=rng.random() < 0.5)
    if rng.random() < 0.25:
        S = mt.TrigVariable(period=0.37, degree=2)
        model += S(x[:, 0])
        limits.append((S.mean(), "==", 0))

    def pick(*kinds):
        choices = kinds[0] if linear else [choice for kind in kinds for choice in kind]
        return choices[rng.integers(len(choices))]

    error = model - y
    if rng.random() < 0.2:
        limits.append((named := cp.Variable(count), "==", error))
        error = named
    loss = pick(LINEAR_LOSSES, CURVED_LOSSES)(error, unit)
    if rng.random() < 0.25:
        limits.append((loss, "<=", loss := cp.Variable()))
    penalty = pick(
        [T.w_star_norm(), cp.norm1(T.coefficients)],
        [T.sobolev_norm(1), T.sobolev_norm(2, mean=False), cp.square(T.sobolev_norm(1)) / unit],
    )
    terms += [loss, 10 ** rng.uniform(-2, 0) * weight * penalty]
    point, other = rng.uniform(0, 1, (2, q))
    for _ in range(rng.integers(0, 3)):
        limits.append(
            pick(
                [
                    (rng.uniform(1, 2) * unit, "<=", T.on_grid()),
                    (T(point), "==", rng.uniform(1, 3) * unit),
                    (cp.abs(T.derivative().on_grid()), "<=", rng.uniform(1, 6) * unit),
                    (cp.norm1(model - y), "<=", rng.uniform(0.5, 1.5) * count * unit),
                    (T(point) + unit, "<=", T(other)),
                ],
                [
                    (T.sobolev_norm(1, mean=False), "<=", rng.uniform(0.3, 1) * unit),
                    (cp.sum_squares(T(x)) / unit, "<=", rng.uniform(2, 5) * count * unit),
                    (rng.uniform(0.5, 1) * unit, "<=", unit * cp.log(T(point) / unit)),
                ],
            )
        )
    fate = rng.random()
    if fate < 0.08:
        limits += [(4 * unit, "<=", T.on_grid()), (T.mean(), "<=", 3 * unit)]
    elif fate < 0.16:
        limits.append((free := cp.Variable(), "<=", T(point)))
        terms.append(free)
    factors = 10.0 ** rng.uniform(-spread, spread, len(limits))
    constraints = [
        f * a == f * b if sense == "==" else f * a <= f * b
        for f, (a, sense, b) in zip(factors, limits, strict=True)
    ]
    objective = gain * sum(terms)
    goal = cp.Maximize(-objective) if rng.random() < 0.2 else cp.Minimize(objective)
    return cp.Problem(goal, constraints), factors
