"""The lower bound must hold for any multipliers, however wrong."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mintorus.modelling.program import Solution
from mintorus.modelling.reader import read
from mintorus.solvers.proof import lower_bound
from mintorus.solvers.stopping import Stopping
from mintorus.solvers.structured import method_for
from tests.solvers.test_own_problems import STRUCTURED, statement


@cache
def solved(name):
    program, stopping = read(statement(name)), Stopping(1e-9)
    solution = method_for(program, stopping)(program, stopping)
    return program, solution, program.objective.value(solution.u)


@pytest.mark.parametrize("name", STRUCTURED)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 9999),
    error=st.sampled_from([1e-7, 1e-4, 1e-2, 1]),
    stretch=st.floats(0.9, 1.1),
)
def test_corrupted_multipliers_never_overshoot_the_optimum(name, seed, error, stretch):
    program, solution, optimum = solved(name)
    rng = np.random.default_rng(seed)
    multipliers = {
        block: stretch * z + error * np.abs(z).max() * rng.normal(size=len(z))
        for block, z in solution.multipliers.items()
    }
    prices = {cost: price * (1 + error * rng.normal()) for cost, price in solution.prices.items()}
    ceiling = optimum + abs(optimum)  # well above, so that it is not what holds the bound down
    bound = lower_bound(program, Solution(solution.u, multipliers, prices), ceiling)
    assert bound <= optimum + 1e-8 * abs(optimum)
