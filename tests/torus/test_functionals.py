import json

import numpy as np
import pytest

import mintorus as mt
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import (
    Averages,
    Derivatives,
    Differences,
    FourierCoefficients,
    Mean,
    Observations,
    Values,
)

DOMAIN = mt.Domain.of(2, period=["360", "2:5"])
SPACE = Space.of(DOMAIN, 5)
T = mt.TrigPolynomial(DOMAIN, SPACE, np.random.default_rng(0).normal(size=SPACE.size))
X = np.array([[350.0, 2.0], [-20.0, 3.1], [100.0, 4.0]])
BATCHES = [
    Values(X),
    Derivatives(X, "x2"),
    Differences(X, [0, 5]),
    Averages(X, np.add(X, [40, 1])),
    Mean(),
    FourierCoefficients([[1, 2], [-2, 0]], "sine"),
]


def test_point_functionals():
    np.testing.assert_allclose(Values(X)(T), T(X))
    np.testing.assert_allclose(Differences(X, [0, 5])(T), T(X) - T([0, 5]))
    for axis, step in enumerate(1e-5 * np.eye(2)):
        slopes = (T(X[1:] + step) - T(X[1:] - step)) / 2e-5
        np.testing.assert_allclose(Derivatives(X[1:], axis)(T), slopes, rtol=1e-6)


def test_averages_match_gauss_quadrature():
    nodes, weights = np.polynomial.legendre.leggauss(30)
    unit = np.stack(np.meshgrid(nodes, nodes, indexing="ij"), axis=-1) / 2 + 0.5
    for sides in ([40, 1], [1e-4, 1e-6]):
        means = [weights @ T(low + unit * sides) @ weights / 4 for low in X]
        np.testing.assert_allclose(Averages(X, X + sides)(T), means, rtol=1e-9)
    assert Mean()(T) == pytest.approx(T.mean())


def test_fourier_coefficients_follow_the_sign_of_the_frequency():
    line = mt.Domain.of(1, period=1)
    record = {"frequencies": [0, 2], "cosine": [5, 3], "sine": [0, 4]}
    wave = mt.TrigPolynomial.from_dict(line, record)
    assert FourierCoefficients([0, 2, -2, 7])(wave).tolist() == [5, 3, 3, 0]
    assert FourierCoefficients([0, 2, -2], "sine")(wave).tolist() == [0, 4, -4]


@pytest.mark.parametrize("functional", BATCHES)
def test_observations_survive_json(functional):
    observed = Observations(functional, functional(T), noise=0.1, sigma=0.03)
    again = Observations.from_dict(DOMAIN, json.loads(json.dumps(observed.to_dict(DOMAIN))))
    assert again.to_dict(DOMAIN) == observed.to_dict(DOMAIN)
    np.testing.assert_allclose(again.operator(DOMAIN, SPACE).rows() @ T.coefficients, again.values)


@pytest.mark.parametrize(
    ("functional", "values", "words"),
    [
        (Values(X), [1, 2], "2 values were observed for 3"),
        (Values(X), [1, 2, np.nan], "finite"),
        (Derivatives(X, 2), [1, 2, 3], "no input 2"),
        (Differences(X, X[:2]), [1, 2, 3], "one reference"),
        (Averages([350, 2], [10, 3]), [1], "from 350 to 370"),
        (Averages([0, 2], [10, 6]), [1], "outside its interval"),
        (FourierCoefficients([[1, 0]], "real"), [1], "`part`"),
        (X, [1], "no functional"),
    ],
)
def test_bad_observations(functional, values, words):
    with pytest.raises(mt.InputError, match=words):
        Observations(functional, values).check(DOMAIN)
