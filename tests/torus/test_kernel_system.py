"""The iterative route of the kernel's system, against its matrix."""

import numpy as np
import pytest

import mintorus as mt
from mintorus.torus.kernel_system import WELL_CONDITIONED, KernelSystem

COUNT = 600


@pytest.mark.parametrize("closest", [0.8, 0.2, 1e-2, 1e-4])
def test_one_close_pair_is_found_after_the_quick_check_has_paused(closest):
    angles = np.r_[closest, 0, 2:COUNT][:, None] * 2 * np.pi / COUNT
    system = KernelSystem(mt.Kernel(mt.Domain.of(1, 360), COUNT), angles)
    true = np.linalg.cond(system.matrix)
    assert system.well_conditioned == (true <= WELL_CONDITIONED)
    assert system.condition == pytest.approx(true, rel=0.1)
    values = np.cos(angles[:, 0])
    np.testing.assert_allclose(system.interpolant(values).at_angles(angles), values, atol=1e-3)
