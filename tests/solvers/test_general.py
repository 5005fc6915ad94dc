"""What reaches a general solver's own library, and what it leaves behind."""

import warnings

import cvxpy as cp
import ecos
import highspy
import numpy as np
import pytest
from joblib import Parallel, delayed

import mintorus as mt

X = np.arange(0, 360, 20.0)
DATA = mt.Samples(X, np.exp(np.sin(np.radians(X))) + 0.01 * np.cos(X), period=360)


@pytest.mark.parametrize(("tol", "gap"), [(None, 1e-6), (1e-2, 1e-2), (1e-8, 1e-8)])
def test_highs_runs_with_the_tolerance_as_its_integer_gap(tol, gap, monkeypatch):
    seen, run = [], highspy.Highs.run

    def watched(self):
        seen.append(self.getOptions().mip_rel_gap)
        return run(self)

    monkeypatch.setattr(highspy.Highs, "run", watched)
    T = mt.TrigVariable(DATA, degree=3)
    limits = [T.mean() == cp.Variable(integer=True)]
    mt.solve(cp.Problem(cp.Minimize(cp.norm1(T(DATA.x) - DATA.y)), limits), tol=tol)
    assert seen == [pytest.approx(gap)]


@pytest.mark.parametrize("estimator", ["exact", "kernel"])
def test_zeros_from_ecos_are_not_optimal(estimator, monkeypatch):
    solve = ecos.solve

    def zeros(*arguments, **options):
        found = solve(*arguments, **options)
        return found | {"x": 0 * found["x"]}

    monkeypatch.setattr(ecos, "solve", zeros)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mt.MintorusWarning)
        try:
            outcome = mt.fit(DATA, estimator, solver="ecos").status
        except mt.SolverError as error:
            outcome = str(error)
    assert outcome == "inaccurate" or "misses" in outcome or "breaks" in outcome


@pytest.mark.parametrize("solver", ["clarabel", "ecos", "scs", "highs"])
def test_solves_in_threads_leave_the_warning_filters_alone(solver):
    def fit():
        return mt.fit(DATA, "regularized", degree=6, solver=solver).objective

    alone, before = fit(), list(warnings.filters)  # imports may add filters of their own
    found = Parallel(4, backend="threading")(delayed(fit)() for _ in range(16))
    assert warnings.filters == before
    assert found == pytest.approx([alone] * 16, rel=1e-5)
