import numpy as np
import pytest

import mintorus as mt
from mintorus.torus.symmetry import Mirror

DOMAIN = mt.Domain.of(3, ["360", "2:5", "24"])


@pytest.mark.parametrize("about", [[37, 6], [37, None, 6]])
def test_only_periodic_inputs_are_reflected(about):
    mirror = Mirror.of(DOMAIN, "odd", about)
    assert mirror.reflect(np.array([[40.0, 3, 1]])).tolist() == [[34, 3, 11]]
    np.testing.assert_allclose(mirror.angles, [np.radians(37), 0, np.pi / 2])
    assert mirror.describe() == "f is odd about x1 = 37, x3 = 6"


@pytest.mark.parametrize(
    ("symmetry", "about"), [("Even", 0), (None, 3), ("even", [1]), ("even", np.nan), ("odd", "a")]
)
def test_bad_settings(symmetry, about):
    with pytest.raises(mt.InputError):
        Mirror.of(DOMAIN, symmetry, about)
