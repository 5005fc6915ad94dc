"""Bands under Gaussian noise: against exact biases, simulated errors and repeated experiments."""

import json

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binom

import mintorus as mt
from mintorus.certificates.certificate import certify
from mintorus.certificates.gaussian import ridge as ridge_module
from mintorus.certificates.gaussian.forms import QuadraticForms
from mintorus.certificates.gaussian.sieve import Sieve, leakage
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space
from tests.certificates.test_sobolev import TAU, matern, points, zero

CIRCLE = mt.Domain.of(1, TAU)


def decaying(seed=0):
    k = np.arange(1, 400)
    phases = np.random.default_rng(seed).uniform(0, TAU, len(k))
    return mt.TrigPolynomial.from_amplitudes(CIRCLE, k[:, None], k**-3.2 * np.exp(1j * phases))


def noisy(f, x, sigma, rng, /, **options):
    return mt.Samples(x, f(x) + sigma * rng.normal(size=len(x)), **options)


def too_many(trials, risk):
    """A count of failures that a true level passes once in a thousand times."""
    return binom.isf(1e-3, trials, risk)


def weights_of(cert, angles):
    """The weight of each sample in the band's centre at each point."""
    members = cert.sets[0]
    ridge, space = members._ridge, members._ridge.space
    beta = members._factor.solve((design_matrix(space, angles) @ ridge.basis).T)
    return (design_matrix(space, cert.samples.angles) @ ridge.basis @ beta).T * cert.data.weights


@pytest.mark.parametrize(("count", "target"), [(1000, 0.10), (100_000, 0.02)])
def test_the_width_at_twice_the_true_radius(count, target):
    f, rng = decaying(), np.random.default_rng(count)
    data = noisy(f, rng.uniform(0, TAU, count), 0.1, rng, period=TAU)
    radius = 2 * mt.SobolevBall(2, 1).size_of(f)
    cert = certify(f, data, sobolev=(2, radius), sigma=0.1, confidence=0.95)
    x = np.linspace(0, TAU, 3000)
    lower, upper = cert.band(x)
    assert (upper - lower).max() / 2 <= cert.radius < target
    assert np.maximum(upper - f(x), f(x) - lower).max() <= cert.worst_case
    cert.check(f, x)
    assert np.ptp(cert.band_of(mt.Values(1.0))) < 0.7 * np.ptp(cert.band(1.0))


@pytest.mark.parametrize(
    ("q", "s", "gap", "most", "least_share"),
    [
        (1, 2, 1, 1500, 0.5),
        (1, 1, 1, 200, 0),
        (1, 3, 0.7, 1500, 0.3),
        (1, 2, 1, 12, 0),  # so small a space that the tail and its aliases are most of the bias
        (2, 3, 1, 300, 0),
        (2, 2, 0.8, 40, 0),
        (3, 3, 1, 200, 0),
    ],
)
def test_the_chance_that_any_member_leaves_the_band(q, s, gap, most, least_share, monkeypatch):
    """At each point the bias is that of the worst member for that point, from the exact kernel."""
    monkeypatch.setattr(ridge_module, "MOST_COEFFICIENTS", most)
    rng, count, radius, risk = np.random.default_rng(s), 60 if q < 3 else 25, 2.0, 0.1
    x, sigma = rng.uniform(0, gap * TAU, (count, q)), rng.uniform(0.05, 0.2, count)
    data = mt.Samples(x, sigma * rng.normal(size=count), period=TAU, sigma=sigma)
    cert = certify(zero(data.domain), data, sobolev=(s, radius), sigma=True, confidence=1 - risk)
    z = np.linspace(0, TAU, 400)[:, None] if q == 1 else rng.uniform(0, TAU, (60 // q, q))
    a, (lower, upper) = weights_of(cert, z), cert.band(z)
    np.testing.assert_allclose(a @ data.y, (lower + upper) / 2, atol=1e-9)
    own = matern(z[:1], z[:1], s)[0, 0]
    squares = own - 2 * (a * matern(z, x, s)).sum(axis=1) + (a @ matern(x, x, s) * a).sum(axis=1)
    room = (upper - lower) / 2 - radius * np.sqrt(squares)
    errors = np.abs(rng.normal(size=(10_000, count)) * sigma @ a.T)
    assert least_share * risk <= (errors > room).any(axis=1).mean() <= risk
    if q > 1:
        assert (room >= cert.sets[0]._band.level * np.linalg.norm(a * sigma, axis=1)).all()


@pytest.mark.parametrize(
    ("period", "symmetry", "least_share"),
    [
        (["360"], None, 0.6),
        (["360"], "even", 0.6),
        (["360"], "odd", 0.3),
        (["2:5"], None, 0.6),
        (["360", "2:5"], "odd", 0.01),
        (["360", "7", "1"], None, 0),
    ],
)
def test_the_level_of_a_band_limited_class_is_nearly_exact(period, symmetry, least_share):
    domain, rng, risk = mt.Domain.of(len(period), period), np.random.default_rng(0), 0.2
    data = mt.Samples(points(domain, 150, rng), np.zeros(150), domain=domain)
    mirror = {"symmetry": symmetry, "about": 37} if symmetry else {}
    degree = [6, 3, 2][domain.q - 1]
    cert = certify(zero(domain), data, degree=degree, sigma=1, confidence=1 - risk, **mirror)
    z = points(domain, 1500, rng)
    errors = np.abs(rng.normal(size=(5000, 150)) @ weights_of(cert, domain.angles(z)).T)
    failures = (errors > cert.band(z)[1]).any(axis=1).sum()
    assert least_share * risk * 5000 <= failures <= too_many(5000, risk)


def zigzag(x):
    return np.abs((x + 1) % (TAU / 3) - TAU / 6)


def parabolas(x):
    """Its second derivative is 1 and -1 by turns."""
    t = x % TAU - np.pi
    return t * (np.pi - np.abs(t)) / 2


@pytest.mark.parametrize(
    ("f", "assumed", "peak"),
    [(zigzag, {"slope": 1}, TAU / 3 - 1), (parabolas, {"curvature": 1}, 1.5 * np.pi)],
)
def test_repeated_experiments_on_a_function_at_the_edge_of_its_class(f, assumed, peak):
    rng, trials, risk = np.random.default_rng(1), 120, 0.4
    x, z = rng.uniform(0, TAU, 300), np.r_[peak, np.linspace(0, TAU, 200)]
    everywhere = at_the_peak = 0
    for _ in range(trials):
        data = noisy(f, x, 0.2, rng, period=TAU)
        cert = certify(zero(CIRCLE), data, sigma=0.2, confidence=1 - risk, **assumed)
        lower, upper = cert.band(z)
        everywhere += ((lower > f(z)) | (f(z) > upper)).any()
        lower, upper = cert.band_of(mt.Values(peak))
        at_the_peak += not lower <= f(peak) <= upper
    assert everywhere <= too_many(trials, risk)
    assert trials * risk / 5 <= at_the_peak <= too_many(trials, risk)  # one side alone is attained


def test_repeated_experiments_on_the_worst_function_for_one_barrier():
    rng, trials, risk, ends = np.random.default_rng(2), 150, 0.4, np.array([1.0, 3.0])
    x, barrier = rng.uniform(0, TAU, 25), mt.Differences(1.0, reference=3.0)

    def band(y):
        data = mt.Samples(x, y, period=TAU)
        cert = certify(zero(CIRCLE), data, sobolev=(3, 2), sigma=0.3, confidence=1 - risk)
        return cert.band_of(barrier)

    nodes = np.r_[ends, x][:, None]
    missed = np.r_[1, -1, [-np.mean(band(y)) * 10 for y in np.eye(25) / 10]]
    kernel = matern(nodes, nodes, 3)
    worst = 2 * kernel @ missed / np.sqrt(missed @ kernel @ missed)
    bands = np.array([band(worst[2:] + 0.3 * rng.normal(size=25)) for _ in range(trials)])
    failures = ((worst[0] - worst[1] < bands[:, 0]) | (bands[:, 1] < worst[0] - worst[1])).sum()
    assert trials * risk / 4 <= failures <= too_many(trials, risk)


@pytest.mark.parametrize("symmetry", [None, "even"])
def test_the_norm_that_the_data_show_is_not_left_for_the_bias(symmetry):
    """f spends most of its norm on two low waves, and the rest on hiding at one point."""
    rng, space, ball = (
        np.random.default_rng(11),
        Space.of(CIRCLE, 1500, symmetry=symmetry),
        mt.SobolevBall(2, 5),
    )
    x, z = rng.uniform(0, TAU, (40, 1)), np.array([[1.0]])

    def proved(y):
        data = mt.Samples(x, y, period=TAU)
        return certify(zero(CIRCLE), data, ball, sigma=1e-3, symmetry=symmetry)

    blind = proved(np.zeros(40))
    missed = (design_matrix(space, z) - weights_of(blind, z) @ design_matrix(space, x))[0]
    hidden = mt.TrigPolynomial(CIRCLE, space, missed * ball.variances(space))
    shown = mt.TrigPolynomial.from_amplitudes(CIRCLE, np.array([[0], [1]]), np.array([4.0, 2.0]))
    f = shown + hidden * (0.99 / ball.size_of(hidden))
    assert 4.99 < ball.size_of(f) <= 5
    cert = proved(f(x) + 1e-3 * rng.normal(size=40))
    for lower, upper in cert.band(1.0), cert.band_of(mt.Values(1.0)):
        assert (lower + 2 * upper) / 3 < f(1.0) <= upper
        assert upper - lower < np.ptp(blind.band(1.0)) / 2


@pytest.mark.parametrize(("q", "s", "degree"), [(1, 1, 7.5), (1, 4, 3), (2, 2, 4), (3, 2, 2.5)])
@pytest.mark.parametrize("design", ["scattered", "clustered", "grid"])
def test_the_sieve_bounds_the_kernel_of_the_tail(q, s, degree, design):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 0.05 if design == "clustered" else TAU, (24, q))
    x = np.rint(x * 4 / TAU) % 4 * TAU / 4 if design == "grid" else x
    weights, space = rng.dirichlet(np.ones(24)), Space.of(mt.Domain.of(q, TAU), degree)
    rows = design_matrix(space, x)
    tail = matern(x, x, s) - rows * mt.SobolevBall(s, 1).variances(space) @ rows.T
    largest = np.linalg.eigvalsh(tail * np.sqrt(np.outer(weights, weights)))[-1]
    assert largest <= Sieve(x, weights).constant(s, degree) <= 40 * 2**q * largest


@pytest.mark.parametrize("period", [["360"], ["2:5"], ["7", "7"], ["1", "0:1"], ["0:1", "7", "7"]])
def test_leakage_bounds_the_block_of_the_gram_matrix(period):
    domain, rng = mt.Domain.of(len(period), period), np.random.default_rng(0)
    low, high = Space.of(domain, 2.5), Space.of(domain, 6)
    angles, weights = domain.angles(points(domain, 500, rng)), rng.dirichlet(np.ones(500))
    beyond = (high.frequencies**2).sum(axis=1) > 2.5**2
    waves = design_matrix(high, angles) * np.sqrt(mt.SobolevBall(2, 1).variances(high))
    block = waves[:, beyond].T * weights @ design_matrix(low, angles) / np.sqrt(low.mean_squares)
    found = leakage(angles, weights, domain.even, 2, (2.5, 6))
    assert 1 <= found / np.linalg.norm(block, 2) <= (2 if domain.even else 1 + 1e-6)


@pytest.mark.parametrize("period", [["360"], ["2:5"], ["1", "0:1"], ["0:1", "7", "0:1"]])
def test_a_quadratic_form_is_a_polynomial(period):
    domain, rng = mt.Domain.of(len(period), period), np.random.default_rng(0)
    space, angles = Space.of(domain, 3.5), rng.uniform(0, np.pi, (20, len(period)))
    root, forms = rng.normal(size=(5, space.size)), QuadraticForms(domain, space)
    squares = ((design_matrix(space, angles) @ root.T) ** 2).sum(axis=1)
    np.testing.assert_allclose(forms(root.T @ root).at_angles(angles), squares, atol=1e-9)


CLASSES = [{"slope": 3}, {"curvature": 4}, {"sobolev": (2, 3)}, {"rms": (2, 2)}, {"degree": 9}]


@pytest.mark.parametrize("assumed", CLASSES)
def test_the_data_refute_a_sigma_a_bound_and_a_symmetry(assumed):
    f, rng = decaying(), np.random.default_rng(3)
    data = noisy(f, rng.uniform(0, TAU, 2000), 0.1, rng, period=TAU)
    certify(f, data, sigma=0.1, **assumed)
    with pytest.raises(mt.AssumptionError, match="sigma is at least") as refusal:
        certify(f, data, sigma=0.075, **assumed)
    assert 0.075 < float(str(refusal.value).split("at least ")[1].split(". ")[0]) < 0.1
    with pytest.raises(mt.AssumptionError, match="symmetry=even"):
        certify(f, data, sigma=0.1, symmetry="even", **assumed)
    ((name, value),) = assumed.items()
    small = 2 if name == "degree" else np.multiply(value, [1, 0.1] if np.ndim(value) else 0.1)
    steep = mt.Samples(data.x, data.y + 0.2 * np.sin(3 * data.x[:, 0]), period=TAU)
    with pytest.raises(mt.AssumptionError, match=name):
        certify(f, steep, sigma=0.1, **{name: small})


@pytest.mark.parametrize("assumed", CLASSES)
def test_one_wild_row_is_named(assumed):
    f, rng = decaying(), np.random.default_rng(9)
    data = noisy(f, rng.uniform(0, TAU, 5000), 0.1, rng, period=TAU)
    wild = mt.Samples(data.x, data.y + 1.2 * (np.arange(5000) == 77), period=TAU)
    with pytest.raises(mt.AssumptionError, match="row 77: too far"):
        certify(f, wild, sigma=0.1, **assumed)


@pytest.mark.parametrize("assumed", CLASSES)
def test_repeats_narrow_the_band_and_show_the_noise(assumed):
    f, rng = decaying(), np.random.default_rng(4)
    grid = np.arange(24) * TAU / 24
    once, often = (noisy(f, np.tile(grid, n), 0.3, rng, period=TAU) for n in (1, 400))
    widths = [np.ptp(certify(f, each, sigma=0.3, **assumed).band(0.0)) for each in (once, often)]
    assert widths[1] < widths[0] / 5
    with pytest.raises(mt.AssumptionError):
        certify(f, often, sigma=0.27, **assumed)


@pytest.mark.parametrize("assumed", CLASSES)
def test_each_row_counts_by_its_sigma(assumed):
    f, rng = decaying(), np.random.default_rng(5)
    x, sigma = rng.uniform(0, TAU, 600), np.r_[np.full(300, 0.05), np.full(300, 50.0)]
    data = noisy(f, x, sigma, rng, period=TAU, sigma=sigma)
    good = certify(f, data.take(slice(300)), sigma=0.05, **assumed).radius
    assert certify(f, data, sigma=True, **assumed).radius == pytest.approx(good, rel=0.15)


@pytest.mark.parametrize(
    "assumed", [{"slope": 3}, {"curvature": 4}, {"rms": (2, 2)}, {"degree": 9}]
)
def test_units_and_offsets_change_nothing(assumed):
    f, rng = decaying(), np.random.default_rng(6)
    data, z = noisy(f, rng.uniform(0, TAU, 300), 0.1, rng, period=TAU), np.linspace(0, TAU, 50)
    (model_class,) = (cert := certify(f, data, sigma=0.1, **assumed)).classes
    unit, scale, offset = 360 / TAU, 1e-6, -1234.5
    moved = mt.Samples(data.x * unit - 720, scale * data.y + offset, period=360)
    if model_class.has_norm:
        model_class = model_class.scaled(scale / unit**model_class.smoothness)
    other = certify(zero(moved.domain), moved, model_class, sigma=0.1 * scale)
    np.testing.assert_allclose(
        (np.array(other.band(z * unit)) - offset) / scale, cert.band(z), atol=1e-3
    )


def test_cells_with_fewer_samples_than_a_plane_needs():
    rng = np.random.default_rng(12)
    data = mt.Samples(rng.uniform(0, TAU, (300, 5)), 0.1 * rng.normal(size=300), period=TAU)
    lower, upper = certify(zero(data.domain), data, curvature=1, sigma=0.1).band(data.x[:20])
    assert (lower < 0).all() and (upper > 0).all() and (upper - lower < 1).all()


def test_classes_share_the_risk():
    f, rng = decaying(), np.random.default_rng(7)
    data, z = noisy(f, rng.uniform(0, TAU, 300), 0.1, rng, period=TAU), np.linspace(0, TAU, 999)
    classes = [mt.CurvatureBound(4), mt.RmsBound(2, 1)]
    alone = np.array(
        [certify(f, data, each, sigma=0.1, confidence=0.95).band(z) for each in classes]
    )
    both = certify(f, data, *classes, sigma=0.1, confidence=0.9)
    np.testing.assert_allclose(both.band(z), [alone[:, 0].max(axis=0), alone[:, 1].min(axis=0)])
    both.check(f)


def test_the_report_says_that_it_is_probable():
    f, rng = decaying(), np.random.default_rng(8)
    data = noisy(f, rng.uniform(0, TAU, 100), 0.1, rng, period=TAU, y_name="flux")
    cert = mt.fit(data, "regularized", degree=6, assume={"rms": [2, 2], "sigma": 0.1}).certificate
    words = " ".join(str(cert).split())
    assert words.startswith("With 95% confidence: the fit is within")
    assert "true flux" in words and "independent and Gaussian" in words
    assert "uaranteed" not in words and "Theorem" not in words
    summary = json.loads(json.dumps(cert.summary(), allow_nan=False))
    assert (summary["kind"], summary["confidence"], summary["sigma"]) == ("probable", 0.95, 0.1)
    assert (summary["noise"], summary["holds"], summary["optimality"]) == (None, None, None)


def test_correlated_errors_put_the_confidence_in_doubt():
    rng, t = np.random.default_rng(10), np.arange(600) * 0.37
    errors = lfilter([0.06], [1, -0.8], rng.normal(size=600))
    fit = mt.fit(mt.Samples(t, np.cos(t) + errors, period=TAU), trend=False)
    with pytest.warns(mt.MintorusWarning, match="correlated"):
        assert "BUT the fit found" in str(fit.certify(degree=3, sigma=0.11))


@pytest.mark.parametrize(
    ("assumed", "words"),
    [
        ({"sigma": 0.1, "noise": 0.1}, "not both"),
        ({"confidence": 0.9, "noise": 0.1}, "not both"),
        ({"sigma": 0.1, "confidence": 95}, "probability"),
        ({"sigma": 0.1, "confidence": 0.05}, "probability"),
        ({"sigma": 0.1, "confidence": 1}, "probability"),
        ({"sigma": True}, "no standard deviations"),
        ({"sigma": 0}, "positive"),
        ({"sigma": np.nan}, "positive"),
        ({"sigma": "0.1x"}, "`sigma`"),
        ({"sigma": [0.1, 0.2]}, "2 entries for 3 samples"),
        ({"sigma": 1e-200}, "Rescale"),
        ({"sigma": 0.1, "about": 3}, "`symmetry` too"),
    ],
)
def test_bad_settings(assumed, words):
    data = mt.Samples([0, 1, 2], [0, 0.1, 0], period=TAU)
    with pytest.raises(mt.InputError, match=words):
        certify(zero(CIRCLE), data, slope=1, **assumed)
