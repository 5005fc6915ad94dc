from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mintorus as mt
from mintorus.certificates.certificate import certify
from mintorus.networks.relu import ReluNetwork


def random_network(inputs, width, depth, seed=0):
    rng, sizes = np.random.default_rng(seed), [inputs, *[width] * depth, 1]
    shapes = list(pairwise(sizes))
    return ReluNetwork(
        [rng.normal(size=s) for s in shapes], [rng.normal(size=s[1]) for s in shapes]
    )


def certificate_for(samples, **assumed):
    zero = mt.TrigPolynomial.from_amplitudes(
        samples.domain, np.zeros((1, samples.q), int), np.zeros(1)
    )
    return certify(zero, samples, **assumed)


@pytest.mark.parametrize(("d", "W", "L"), [(1, 2, 1), (3, 5, 4)])
def test_a_full_network_has_the_stated_size(d, W, L):
    network = random_network(d, W, L)
    assert (network.width, network.depth) == (W, L)
    assert network.parameter_count == (d + 1) * W + (L - 1) * W * (W + 1) + W + 1


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_values_agree_with_scikit_learn():
    neural = pytest.importorskip("sklearn.neural_network")
    x = np.random.default_rng(0).normal(size=(9000, 2))  # more than one chunk
    theirs = neural.MLPRegressor(hidden_layer_sizes=(40, 7), max_iter=2, random_state=0)
    theirs.fit(x[:50], x[:50, 0])
    ours = ReluNetwork(theirs.coefs_, theirs.intercepts_)
    np.testing.assert_allclose(ours(x), theirs.predict(x), atol=1e-13)
    assert ours(x[0]).shape == ()
    assert ours(x[:0]).shape == (0,)


def test_composition_adds_depths():
    inner, outer = random_network(2, 4, 2), random_network(1, 3, 3, seed=1)
    x = np.random.default_rng(2).normal(size=(50, 2))
    assert outer.after(inner).depth == 5
    np.testing.assert_allclose(outer.after(inner)(x), outer(inner(x)), atol=1e-12)


@pytest.mark.parametrize("depth", [1, 2, 3, 10, 40])
def test_the_sawtooth_has_two_to_the_depth_teeth(depth):
    network = ReluNetwork.sawtooth(depth)
    x = np.random.default_rng(0).integers(0, 2**48, 2000) / 2**48
    np.testing.assert_array_equal(network(x), 1 - np.abs(2 * (x * 2**depth % 1) - 1))
    assert network.depth == depth
    assert network.parameter_count <= 6 * depth + 9


@given(st.integers(1, 30), st.integers(0, 1000), st.sampled_from([0, 0.3]), st.booleans())
def test_the_centre_of_a_slope_band_is_a_network(count, seed, noise, wraps):
    rng, slope = np.random.default_rng(seed), 0.05
    x = rng.choice(np.arange(-180.0, 181), count)  # some points repeat
    y = 2 * np.sin(np.radians(x)) + noise * rng.uniform(-1, 1, count)
    samples = mt.Samples(x, y, **({"period": 360} if wraps else {"interval": (-180, 180)}))
    network = ReluNetwork.band_centre(certificate_for(samples, slope=slope, noise=noise))

    points = np.linspace(0, 360, 1001) - (0 if wraps else 180)
    apart = np.abs(points[:, None] - x)
    reach = slope * (np.abs((apart + 180) % 360 - 180) if wraps else apart)
    centre = ((y + reach).min(axis=1) + (y - reach).max(axis=1)) / 2
    np.testing.assert_allclose(network(points), centre, atol=1e-9)
    assert network.depth == 1
    assert network.width <= 2 * count + 2


def test_a_w_star_ball_gives_the_same_centre():
    samples, x = mt.Samples([10, 100, 250], [0, 1, -1], period=360), np.arange(360.0)
    by_norm = ReluNetwork.band_centre(certificate_for(samples, w_star=2, noise=0))
    by_slope = ReluNetwork.band_centre(certificate_for(samples, slope=np.radians(2), noise=0))
    np.testing.assert_allclose(by_norm(x), by_slope(x), atol=1e-12)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: ReluNetwork([np.ones((1, 1))], [[0]]), "each hidden layer"),
        (lambda: ReluNetwork([np.ones((1, 2)), np.ones((3, 1))], [[0, 0], [0]]), "Layer 0"),
        (lambda: ReluNetwork([[[np.nan]], [[1]]], [[0], [0]]), "NaN"),
        (lambda: random_network(2, 3, 1)(np.zeros((4, 3))), "2 coordinates"),
        (lambda: random_network(2, 3, 1).after(random_network(1, 3, 1)), "2 inputs"),
        (lambda: ReluNetwork.sawtooth(0), "depth"),
        (lambda: ReluNetwork.sawtooth(10**9), "resolve"),
        (lambda: ReluNetwork.band_centre(None), "Give a certificate"),
        (
            lambda: ReluNetwork.band_centre(
                certificate_for(mt.Samples([[0, 1]], [0], period=2), slope=1, noise=0)
            ),
            "one input",
        ),
    ],
)
def test_bad_input_is_refused(build, words):
    with pytest.raises(mt.InputError, match=words):
        build()
