"""The lower bound must hold for any multipliers, however wrong."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mintorus.modelling.canonical import Canonical
from mintorus.modelling.compiled import Compiled
from mintorus.solvers.proof import Prover
from mintorus.solvers.stopping import Stopping
from mintorus.solvers.structured import Memory, method_for
from tests.solvers.test_own_problems import PROBLEMS, statement


@cache
def solved(name):
    problem = statement(name)
    program, stopping = Compiled(problem, Canonical(problem)).program, Stopping(1e-9)
    prover = Prover(program)
    solution = method_for(program, stopping, Memory())(prover, stopping)
    return prover, solution, program.objective(solution.x, program.values(solution.x))


@pytest.mark.parametrize("name", PROBLEMS)
@settings(max_examples=15)
@given(
    seed=st.integers(0, 9999),
    error=st.sampled_from([1e-7, 1e-4, 1e-2, 1]),
    stretch=st.floats(0.9, 1.1),
)
def test_corrupted_multipliers_never_overshoot_the_optimum(name, seed, error, stretch):
    prover, solution, optimum = solved(name)
    rng = np.random.default_rng(seed)
    y = stretch * solution.y + error * np.abs(solution.y).max() * rng.normal(size=len(solution.y))
    # A worse point, so that it is not its objective that holds the bound down.
    x = solution.x + 0.1 * rng.normal(size=len(solution.x))
    bound = prover.bound(replace(solution, x=x, y=y), np.inf).proven
    assert -np.inf < bound <= optimum + 1e-8 * abs(optimum)
