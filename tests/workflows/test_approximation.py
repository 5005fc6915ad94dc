import numpy as np
import pytest

import mintorus as mt

TAU = 2 * np.pi


def test_bounds_enclose_a_closed_form():
    """For sum r^k cos kx, the best error below degree n is r^n / (1 - r^2)."""
    r, n = 0.6, 5
    found = mt.degree_of_approximation(
        lambda x: (1 / (1 - r * np.exp(1j * x))).real, n, TAU, w_star=r / (1 - r) ** 2
    )
    assert found.lower <= r**n / (1 - r**2) <= found.upper <= 1.003 * found.lower


def test_a_kink_between_the_nodes_is_found():
    x = np.linspace(0, 360, 10_001)
    found = [
        mt.degree_of_approximation(
            lambda x, s=s: np.abs(np.cos(np.radians(x - s))), 32, 360, w_star=1
        )
        for s in (0, 11.1)
    ]
    assert max(each.lower for each in found) <= min(each.upper for each in found)
    assert found[1].upper < 1.01 * found[1].lower
    assert np.abs(found[0].polynomial(x) - np.abs(np.cos(np.radians(x)))).max() <= found[0].upper
    # This is |t| by algebraic polynomials of degree 30, and 0.2802 is Bernstein's constant.
    assert 30 * found[0].lower == pytest.approx(0.2802, rel=0.003)


def test_a_polynomial_needs_no_assumption():
    waves = {"frequencies": [[3, 1], [1, 0]], "cosine": [0.5, 2], "sine": [0, 1]}
    found = mt.degree_of_approximation(waves, 3, [1, 24])
    assert 0.499 < found.lower <= 0.5 <= found.upper < 0.501
    with pytest.raises(mt.InputError, match="Leave out `w_star`"):
        mt.degree_of_approximation(waves, 3, [1, 24], w_star=1)


def test_a_formula_alone_has_no_upper_bound():
    """On an interval H_n holds the algebraic polynomials, and x^n is 2^(1-n) from those."""
    found = mt.degree_of_approximation(lambda x: x**6, 6, interval=(-1, 1))
    assert found.upper is None
    assert 0.998 / 32 < found.lower <= 1 / 32 <= found.estimate * (1 + 1e-9)
