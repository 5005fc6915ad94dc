"""A polynomial's terms as a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from mintorus.errors import InputError
from mintorus.torus.expansion import Expansion

if TYPE_CHECKING:
    import pandas as pd

Form = Literal["cosine-sine", "amplitude-phase"]


def table_order(modes: np.ndarray) -> np.ndarray:
    """The order of the table's rows: the lowest frequencies first."""
    return np.lexsort((*-modes.T[::-1], (modes**2).sum(axis=1)))


def coefficient_table(polynomial: Expansion, form: Form) -> pd.DataFrame:
    import pandas as pd

    modes = polynomial.space.modes
    order = table_order(modes)
    modes, amplitudes = modes[order], polynomial.amplitudes[order]
    domain = polynomial.domain
    names = ["k"] if domain.q == 1 else [f"k_{n}" for n in domain.angle_names]
    cosine, sine = amplitudes.real + 0.0, 0.0 - amplitudes.imag  # adding 0 clears the sign of -0
    if form == "cosine-sine":
        columns = {"cosine": cosine, "sine": sine}
    elif form == "amplitude-phase":
        # A term that no periodic input enters has no phase, so it keeps its sign.
        waving = np.delete(modes, polynomial.domain.even, axis=1).any(axis=1)
        phase = np.where(waving, np.arctan2(sine, cosine), 0.0)
        amplitude = np.where(waving, np.hypot(cosine, sine), cosine)
        columns = {"amplitude": amplitude, "phase": phase, "phase_degrees": np.degrees(phase)}
    else:
        raise InputError(f"`form` must be 'cosine-sine' or 'amplitude-phase', not {form!r}.")
    if (periods := domain.periods_of(modes)) is not None:
        columns = {"period": periods} | columns
    return pd.DataFrame(dict(zip(names, modes.T, strict=True)) | columns)
