import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mintorus as mt
from mintorus.networks.periodic.activations import read_activation
from mintorus.networks.periodic.network import PeriodicNetwork

TAU = 2 * np.pi
X = np.linspace(0, TAU, 2001)


def f(x):
    return np.abs(np.cos(x))


def smooth_relu(t):
    """(2.10) from its definition. psi is even, and this way round nothing cancels."""
    s = -np.abs(np.add.outer(np.mod(t, TAU), TAU * np.arange(-8, 8)))
    psi = np.logaddexp(0, s + np.pi) + np.logaddexp(0, s - np.pi) - 2 * np.logaddexp(0, s)
    return psi.sum(axis=-1)


def lopsided(t):
    return np.exp(np.sin(t) + np.cos(2 * t + 1) / 2)


def triangle(t):
    return np.abs(np.mod(t, TAU) - np.pi)


ACTIVATIONS = [
    ("cosine", np.cos),
    ("smooth-relu", smooth_relu),
    (mt.sigma(lopsided, 64, TAU), lopsided),
    (mt.Activation(triangle, slope=1), triangle),
]


def by_units(arrays, phi, inputs):
    hidden = phi(inputs @ arrays["weights"].T - arrays["thresholds"])
    return hidden @ arrays["coefficients"] + arrays["bias"]


def samples_of(count=12, noise=0.0):
    x = TAU * (np.arange(count) + np.random.default_rng(0).uniform(-0.1, 0.1, count)) / count
    return mt.Samples(x, f(x) + noise * (-1) ** np.arange(count), TAU)


def test_example_2_1():
    phi = read_activation("smooth-relu")
    np.testing.assert_allclose(phi(X), smooth_relu(X), atol=1e-14)
    assert phi(400.0) == pytest.approx(smooth_relu(400.0))
    assert phi.first == pytest.approx(0.17317907506, abs=1e-11)
    assert phi.miss(1) == pytest.approx(6.971e-7, rel=1e-3)
    assert phi.miss(2) == pytest.approx(1.352e-12, rel=1e-3)
    assert phi.miss(3) == pytest.approx(3e-18, rel=0.1)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_the_miss_is_the_left_side_of_2_6_and_within_half_its_right_side(size):
    shifts = TAU * np.arange(2 * size + 1) / (2 * size + 1)
    for given_as, phi in ACTIVATIONS[2:]:
        activation = read_activation(given_as)
        first = np.mean(phi(X[:-1]) * np.exp(-1j * X[:-1]))
        made = phi(X[:, None] - shifts) @ np.exp(1j * shifts) / (len(shifts) * first)
        left = np.abs(made - np.exp(1j * X)).max()
        assert left <= activation.miss(size) <= 1.1 * left
        assert left <= 2 * mt.degree_of_approximation(phi, size, TAU).lower / abs(first)


@given(
    st.integers(0, 10**6),
    st.sampled_from([[360], ["1:3"], [1, 24], [5, "0:2"], [1, 1, 1, 1]]),
    st.sampled_from(ACTIVATIONS),
    st.integers(1, 3),
)
def test_arrays_give_the_values_and_bounds_hold(seed, periods, activation, size):
    rng, domain = np.random.default_rng(seed), mt.Domain.of(len(periods), periods)
    space = mt.Kernel(domain, 2.1).space
    T = mt.TrigPolynomial(domain, space, rng.normal(size=space.size))
    net = PeriodicNetwork(T, read_activation(activation[0]), size)
    x = domain.from_angles(rng.uniform(0, TAU, (40, domain.q)))
    angles = domain.angles(x)
    inputs = np.where([bool(entry.period) for entry in domain.inputs], x, angles)
    np.testing.assert_allclose(by_units(net.arrays(), activation[1], inputs), net(x), atol=1e-10)
    assert np.abs(net(x) - T(x)).max() <= net.deviation  # (2.8)
    for step, bound in zip(1e-5 * np.eye(domain.q), net.slope_bounds(), strict=True):
        assert np.abs(net.at_angles(angles + step) - net.at_angles(angles)).max() <= 1e-5 * bound


def test_for_an_even_activation_it_is_the_sum_2_7_but_for_the_constant():
    T, shifts = mt.sigma(lambda x: lopsided(x) - 1, 6, TAU), TAU * np.arange(3) / 3
    k = np.r_[-5:0, 1:6]
    hat = np.exp(-1j * np.outer(k, X[:-1])) @ T(X[:-1]) / 2000
    units = smooth_relu(np.multiply.outer(X[::20], k)[..., None] - shifts)
    printed = units @ np.exp(1j * shifts) @ hat / (3 * 2 / np.sinh(np.pi))
    net = PeriodicNetwork(T, read_activation("smooth-relu"), 1)
    np.testing.assert_allclose(net(X[::20]), printed + T.mean(), atol=1e-12)


@pytest.mark.parametrize(
    ("activation", "tol"), [("smooth-relu", 1e-9), (lopsided, 1e-7), (ACTIVATIONS[3][0], 1e-2)]
)
def test_tolerance_gives_the_smallest_size(activation, tol):
    fit = mt.fit(samples_of(), "exact")
    net = mt.network(fit, activation, tol=tol)
    assert np.abs(net(X) - fit(X)).max() <= tol
    for smaller in range(1, net.model.size):
        assert mt.network(fit, activation, size=smaller).model.deviation > tol
    assert net.model.size > 1
    assert ("is proved" in net.notes[0]) == (activation is not lopsided)


@pytest.mark.parametrize("size", [1, 3])
def test_proposition_2_1(size):
    """(2.9), with the constants of its proof."""
    n, phi = 16, ACTIVATIONS[3][0]
    net = PeriodicNetwork(mt.sigma(f, n, TAU), phi, size)
    sigma_norm = mt.certify_kernel(samples_of(), n).sigma_norm
    of_f = mt.degree_of_approximation(f, n / 2, TAU).lower
    of_phi = mt.degree_of_approximation(triangle, size, TAU).lower
    limit = (1 + sigma_norm) * of_f + 2 / abs(phi.first) * np.sqrt(2 * n) * of_phi
    assert np.abs(net(X) - f(X)).max() <= limit


@pytest.mark.parametrize(("activation", "phi"), ACTIVATIONS[1:])
def test_theorem_3_2(activation, phi):
    N, noise, samples = 24, 0.01, samples_of(noise=0.01)
    size = 8 if phi is triangle else None
    net = mt.fit(samples, "kernel-network", known=f, degree=N, activation=activation, size=size)
    kernel, size = mt.Kernel(samples.domain, N).polynomial, net.model.size
    apart = PeriodicNetwork(kernel, net.model.activation, size)(X) - kernel(X)
    assert np.abs(apart).max() <= net.findings["alpha"] + 1e-12
    assert net.findings["alpha"] <= net.findings["alpha_star"]  # (3.9)
    assert np.abs(by_units(net.model.arrays(), phi, samples.x) - samples.y).max() < 1e-10  # (3.10)
    # (3.11). The network's polynomial is T# of values that are off by the deviation at most.
    best, deviation = mt.degree_of_approximation(f, N / 2, TAU).lower, net.model.deviation
    limit = mt.certify_kernel(samples, N).bound(best, noise + deviation) + deviation
    assert np.abs(net(X) - f(X)).max() <= limit < 0.5


def test_shared_units_stay_close_to_the_system_as_printed():
    samples, N = samples_of(), 24
    net = mt.fit(samples, "kernel-network", known=f, degree=N, size=1)
    low, kernel = (
        PeriodicNetwork(T, net.model.activation, 1)
        for T in (mt.sigma(f, N, TAU), mt.Kernel(samples.domain, N).polynomial)
    )
    x = samples.x.ravel()
    a = np.linalg.solve(kernel(x[:, None] - x), samples.y - low(x))  # (3.7)
    np.testing.assert_allclose(net(X), low(X) + kernel(X[:, None] - x) @ a, atol=1e-7)  # (3.8)


def test_a_size_that_cannot_interpolate_is_refused():
    def spiky(t):
        return np.cos(t) + 9 * np.cos(2 * t)

    with pytest.raises(mt.InputError, match="too far from the kernel"):
        mt.fit(samples_of(), "kernel-network", activation=spiky, size=1)


def test_remark_3_6():
    fit = mt.fit(samples_of(24), "regularized", degree=16, assume={"w_star": 1, "noise": 1e-15})
    net = mt.network(fit, ACTIVATIONS[3][0], size=1)
    carried, error = mt.carry_over(fit.certificate, net), np.abs(net(X) - f(X))
    assert (error > fit.certificate.error_bound(X)).any()  # so the added term is needed
    assert (error <= carried.error_bound(X)).all()
    assert (error <= carried.paper_bound(X)).all()
    assert net.training_error <= carried.training_error
    assert error.max() <= net.certificate.worst_case <= carried.worst_case
    net.certificate.check(f)


def test_an_estimate_gives_no_certificate():
    fit = mt.fit(samples_of(), "exact", assume={"w_star": 1, "noise": 1e-15})
    net = mt.network(fit, lopsided)
    assert net.certificate is None
    with pytest.raises(mt.InputError, match="only an estimate"):
        mt.carry_over(fit.certificate, net)
    with pytest.raises(mt.InputError, match="Nothing bounds the slope"):
        net.certify(w_star=1, noise=1e-15).error_bound(X)


@pytest.mark.parametrize("activation", [each for each, _ in ACTIVATIONS[:3]])
def test_a_saved_network_loads_the_same(activation, tmp_path):
    net = mt.network(mt.fit(samples_of(), "exact"), activation, size=2)
    net.save(tmp_path / "net.json")
    np.testing.assert_allclose(mt.load(tmp_path / "net.json")(X), net(X), atol=1e-14)


def test_a_constant_needs_no_units():
    fit = mt.fit(mt.Samples([1], [3], 7), "kernel")
    for activation, _ in ACTIVATIONS:
        net = mt.network(fit, activation)
        assert (net.model.units, net(2.0)) == (0, pytest.approx(3))


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda fit: mt.network(fit, "relu"), "There is no"),
        (lambda fit: mt.network(fit, np.tanh), "period 2 pi"),
        (lambda fit: mt.network(fit, f), "first Fourier coefficient is zero"),
        (lambda fit: mt.network(fit, tol=1e-20), "No network"),
        (lambda fit: mt.network(fit, tol=1, size=1), "not both"),
        (lambda fit: mt.network(fit, size=1.5), "whole number"),
        (lambda fit: mt.network(fit, size=10**9), "limit"),
        (lambda fit: mt.network(fit.polynomial), "made from a fit"),
        (lambda fit: mt.network(fit, lopsided).model.to_dict(), "cannot hold a Python function"),
        (lambda fit: mt.Activation(triangle, slope=0.5), "slope reaches 1"),
    ],
)
def test_mistakes_are_refused(act, message):
    with pytest.raises(mt.InputError, match=message):
        act(mt.fit(samples_of(), "exact"))
