"""The parts of the period search, against dense twins and the default fit's own likelihood."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.linalg import null_space
from scipy.stats import norm
from scipy.stats import t as student

import mintorus as mt
from mintorus.gp.periods import richer
from mintorus.gp.periods.baseline import Baseline
from mintorus.gp.periods.folding import Folds, Posteriors
from mintorus.gp.periods.noise import SCALE_PRIOR, Process, TrialNoise, reweighted
from mintorus.gp.periods.periodogram import HARMONIC_WEIGHTS, harmonic_sum
from mintorus.gp.periods.rows import Range, Rows
from mintorus.gp.periods.shapes import BROAD, ENVELOPES, shapes, shares_of
from mintorus.linalg.batch import Batch
from mintorus.linalg.least_squares import least_squares
from mintorus.linalg.operators import Dense


@pytest.mark.parametrize("rows", [5, 40])
def test_a_batch_agrees_with_the_least_squares_of_each(rows):
    rng = np.random.default_rng(rows)
    columns, noise = rng.normal(size=(3, rows, 10)), rng.uniform(0.5, 2, (3, rows))
    prior = np.c_[np.full(3, np.inf), rng.uniform(0.1, 5, (3, 6))]  # two columns are left out
    batch = Batch(columns.transpose(0, 2, 1) @ (columns / noise[..., None]), prior)
    objectives, determinants = batch.statistics()
    for j in range(3):
        one = least_squares(Dense(columns[j, :, :7]), prior[j], noise[j])
        found = one.solve(columns[j, :, -1])
        assert batch.solve()[j] == pytest.approx(found.coefficients)
        assert objectives[j] == pytest.approx(one.objective(found))
        assert determinants[j] + np.log(noise[j]).sum() == pytest.approx(one.log_determinant)
        fewer = least_squares(Dense(columns[j, :, :3]), prior[j, :3], noise[j])
        nested = fewer.objective(fewer.solve(columns[j, :, -1]))
        assert batch.nested_objectives()[j, 3] == pytest.approx(nested)


@pytest.mark.parametrize(("rows", "low", "high"), [(30, 0.1, 90), (30, 5000, 5010), (3000, 1, 40)])
def test_the_periodogram_is_the_sum_of_the_harmonics_powers(rows, low, high):
    rng = np.random.default_rng(rows)
    t, y = rng.uniform(-50, 50, rows), rng.normal(size=rows)
    found = harmonic_sum([(t, y)], Range(low, high, 100, np.inf, t))
    bins = rng.integers(found.sums.shape[1], size=40)
    direct = 0
    for h, weight in enumerate(HARMONIC_WEIGHTS, 1):
        nearest = (h * (found.first + bins) + round(h * 2.5 / 4)) * found.step
        direct += weight * np.abs(np.exp(-2j * np.pi * np.outer(nearest, t)) @ y) ** 2 / (y @ y)
    assert found.sums[2, bins] == pytest.approx(direct / sum(HARMONIC_WEIGHTS), abs=0.03)


def covariance(times, variances, red):
    apart = np.abs(times[:, None] - times)
    return np.diag(variances) + (red.variance * np.exp(-apart / red.memory) if red else 0)


def test_each_trials_noise_is_whitened_by_its_own_covariance(monkeypatch):
    monkeypatch.setattr("mintorus.gp.record.noise.BLOCK_ENTRIES", 16)
    rng = np.random.default_rng(0)
    times, red = np.sort(rng.integers(0, 40, 25)).astype(float), Process(2.0, 3.0)
    variances, errors = rng.uniform(0.1, 3, (3, 25)), rng.normal(size=(3, 25))
    noise = TrialNoise(times, variances, red)
    innovations = noise.whiten(errors / noise.deviations)
    for j in range(3):
        matrix = covariance(times, variances[j], red)
        solved = np.linalg.solve(matrix, errors[j])
        assert innovations[j] @ innovations[j] == pytest.approx(errors[j] @ solved)
        assert noise.log_determinant[j] == pytest.approx(np.linalg.slogdet(matrix)[1])
        assert noise.white_part(innovations)[j] == pytest.approx(solved * noise.deviations[j])


def folded(frequencies, red):
    rng = np.random.default_rng(1)
    t = rng.uniform(0, 30, 40)
    y = np.exp(np.sin(2 * np.pi * t / 1.7)) + rng.normal(0, 0.3, 40)
    rows = Rows.of(mt.Samples(t, y, 1, sigma=rng.uniform(0.2, 0.4, 40), offsets=t < 9))
    baseline = replace(Baseline.of(rows, 0.0, 5), red=red)
    ones, shape = np.ones(len(frequencies)), shapes(ENVELOPES, 6)[1]
    start = Folds.first(baseline, len(ones))._replace(
        weights=np.ones((len(ones), 40)), strength=20 * ones
    )
    found = Posteriors(baseline, frequencies, start, [shape])
    return baseline, shape, found


@pytest.mark.parametrize("red", [None, Process(0.5, 2.0)])
def test_the_evidence_is_the_models_marginal_likelihood_over_all_scales(red):
    baseline, shape, found = folded(np.array([0.59]), red)
    rows = baseline.rows
    waves = np.exp(2j * np.pi * 0.59 * np.outer(rows.times, range(1, 7))).view(float)
    root = np.linalg.cholesky(covariance(rows.times, baseline.variances, red))
    columns = np.linalg.solve(root, np.c_[baseline.side.T, waves, rows.values])
    prior = np.r_[np.full(len(baseline.side), np.inf), 20 * shape.shares]

    def likelihood(log_scale):
        scale = math.exp(log_scale)
        one = least_squares(Dense(columns[:, :-1]), prior * scale, np.full(40, scale))
        log = one.log_likelihood(one.solve(columns[:, -1])) - np.log(root.diagonal()).sum()
        return math.exp(log + shape.log_chance - found.evidence[0]) * SCALE_PRIOR

    centre = math.log(found.scale[0])
    assert quad(likelihood, centre - 3, centre + 3)[0] == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize("red", [None, Process(0.05, 2.0)])
def test_slope_and_curvature_are_those_of_the_objective(red):
    step = 1e-5
    baseline, _, found = folded(0.5875 + step * np.array([-1, 0, 1]), red)
    folds = found.folds(careful=True)
    before, here, after = found.scale * baseline.freedom / (2 * found.scale[1])
    assert folds.slope[1] == pytest.approx((before - after) / (2 * step), rel=1e-3)
    curvature = min((before - 2 * here + after) / step**2, folds.information[1])
    assert folds.curvature[1] == pytest.approx(curvature, rel=1e-3)


@pytest.mark.parametrize(("freedom", "unsteady"), [(3, 0), (30, 0), (3, 2), (30, 2)])
def test_the_weights_find_the_law_of_the_noise_and_its_likelihood(freedom, unsteady):
    rng = np.random.default_rng(freedom)
    swings = rng.exponential(2, (1, 3000))
    deviations = np.sqrt(1 + unsteady * swings)
    errors, weights = deviations * rng.standard_t(freedom, 3000), np.ones((1, 3000))
    for _ in range(20):
        scale = np.mean(errors**2 * weights)
        weights, cost, tails = reweighted(errors * np.sqrt(weights / scale), weights, swings)
    assert tails == freedom
    scale = np.mean(errors**2 * weights)
    ours = norm.logpdf(errors, scale=np.sqrt(scale / weights)).sum() - cost + 1.5 * bool(unsteady)
    size = student.fit(errors / deviations, fdf=freedom, floc=0)[2]
    assert ours == pytest.approx(
        student.logpdf(errors, freedom, 0, size * deviations).sum(), abs=0.01
    )


def test_the_richer_priors_are_a_mixture_of_dense_likelihoods():
    baseline, _, _ = folded(np.array([0.59]), Process(0.1, 2.0))
    rows, shares = baseline.rows, 20 * shares_of(BROAD, 8)
    waves = np.exp(2j * np.pi * 0.59 * np.outer(rows.times, range(1, 9))).view(float)
    walk = sum(np.outer(*[np.cos(np.pi * j * np.linspace(0, 1, 40)) / j] * 2) for j in range(1, 5))
    walks = (waves[:, :6] * shares[:6]) @ waves[:, :6].T * walk
    noise = covariance(rows.times, baseline.variances / baseline.weights, baseline.red)
    contrasts, smooth = null_space(baseline.side), (waves * shares) @ waves.T

    def likelihood(prior):
        matrix, y = contrasts.T @ (prior + noise) @ contrasts, contrasts.T @ rows.values
        return np.linalg.det(matrix) ** -0.5 * (y @ np.linalg.solve(matrix, y)) ** (-len(y) / 2)

    features = [20 * each.T @ each for each in richer.FEATURES.swapaxes(0, 1) @ waves.T]
    total = 0
    for depth, chance in zip(richer.DEPTHS, richer.DEPTH_CHANCES, strict=True):
        rest = depth * walks + richer.BESIDE_A_FEATURE * smooth
        sharp = np.mean([likelihood(rest + each) for each in features])
        total += chance * (likelihood(depth * walks + smooth) + sharp) / 2
    found = richer.richer_evidence(baseline, np.array([0.59]), np.array([20.0]))
    assert found == pytest.approx(math.log(total / likelihood(smooth)), abs=1e-6)


def test_the_prior_on_the_frequency_is_a_density():
    within = Range(0.5, 40, 25, np.inf, np.zeros(1))
    assert quad(lambda f: np.exp(within.log_prior(f)), 0.5, 40)[0] == pytest.approx(1)


def test_even_sampling_has_exact_aliases():
    times = np.delete(np.arange(50) * 0.5, [3, 4, 20])
    assert Rows.of(mt.Samples(times, np.sin(times), 1)).lattice_rate() == pytest.approx(2)
    assert Rows.of(mt.Samples(times**1.01, np.sin(times), 1)).lattice_rate() == np.inf
    within = Range(0.5, 4.5, 25, 2.0, times)
    assert within.lowest_aliases(np.array([0.7, 1.3, 4.2])) == pytest.approx([0.7, 0.7, 1.8])
    assert within.aliases(0.7) == pytest.approx([0.7, 1.3, 2.7, 3.3])
    assert not Range(1.1, 1.9, 25, 2.0, times).has_aliases


def test_a_direction_is_searched_across_north():
    hours = np.arange(120.0)
    swing = 25 * np.sin(2 * np.pi * hours / 24) + np.random.default_rng(0).normal(0, 5, 120)
    with pytest.raises(mt.InputError, match="value_period=360"):
        mt.find_period(hours, swing % 360, between=(5, 40))
    found = mt.find_period(mt.Samples(hours, swing % 360, 1, value_period=360), between=(5, 40))
    assert found.period == pytest.approx(mt.find_period(hours, swing, (5, 40)).period, abs=0.01)
    unwrapped = mt.fit(mt.Samples(hours, swing, found.period))([6, 18])
    assert mt.fit(found.samples)([6, 18]) == pytest.approx(unwrapped % 360, abs=0.01)
    with pytest.raises(mt.InputError, match="all round its circle"):
        mt.find_period(mt.Samples(hours, 14 * hours % 360, 1, value_period=360), between=(5, 40))


def test_a_jump_that_is_real_stays_so_for_the_fit():
    hours = np.arange(0, 120, 0.7)
    fit = mt.fit(mt.Samples(hours, 15 * hours % 360, 1, value_period=0), between=(15, 40))
    assert fit(12) == pytest.approx(180, abs=10)


@pytest.mark.parametrize(("cycles", "seed"), [(3, 1), (3, 6), (5, 6)])
def test_a_few_smooth_cycles_are_not_lost_to_red_noise(cycles, seed):
    hours = np.arange(24.0 * cycles)
    y = 20 * np.sin(2 * np.pi * hours / 24) + np.random.default_rng(seed).normal(0, 8, len(hours))
    found = mt.find_period(hours, y, between=(5, 40))
    assert found.period == pytest.approx(24, abs=3 * found.standard_error)
    assert found.standard_error < 0.6
