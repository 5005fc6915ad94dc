"""A mirror symmetry of a function: the one description that fits and certificates share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import is_list
from mintorus.torus.domain import Domain
from mintorus.torus.groups import Group, Reflection


@dataclass(frozen=True)
class Mirror:
    """f(2 `about` - x) = `sign` f(x), with every periodic input reflected at once.

    `about` has one entry for each input, in the user's units. An interval input is left as it is,
    and its entry is 0.
    """

    domain: Domain
    kind: Literal["even", "odd"]
    about: tuple[float, ...]

    @classmethod
    def of(cls, domain: Domain, symmetry: Any, about: Any = None) -> Mirror | None:
        """The mirror of a user's `symmetry` and `about`, or None if they state none."""
        if symmetry is None or symmetry == "none":
            if about is not None:
                raise InputError("`about` places a mirror. Give `symmetry` too: 'even' or 'odd'.")
            return None
        if symmetry not in ("even", "odd"):
            raise InputError(f"`symmetry` must be 'even' or 'odd', not {symmetry!r}.")
        periodic = [j for j in range(domain.q) if j not in domain.even]
        if not periodic:
            raise InputError("`symmetry` mirrors the periodic inputs, and there are none.")
        entries = list(about) if is_list(about) else [0 if about is None else about] * domain.q
        if len(entries) == domain.q:
            entries = [entries[j] for j in periodic]
        if len(entries) != len(periodic):
            raise InputError(
                f"`about` has {len(entries)} entries for {len(periodic)} periodic inputs. "
                "Give one, or one for each."
            )
        centre = np.zeros(domain.q)
        for j, entry in zip(periodic, entries, strict=True):
            try:
                centre[j] = domain.inputs[j].numbers([entry]).item()
            except ValueError:
                centre[j] = np.nan
        if not np.isfinite(centre).all():
            raise InputError(f"`about` must be a finite place along each input, not {about!r}.")
        return cls(domain, symmetry, tuple(centre.tolist()))

    @property
    def sign(self) -> int:
        return 1 if self.kind == "even" else -1

    @property
    def flips(self) -> Floats:
        """-1 for each input that is reflected, and 1 for the others."""
        return np.array([1.0 if entry.interval else -1.0 for entry in self.domain.inputs])

    @property
    def angles(self) -> Floats:
        """`about` in radians."""
        turns = [entry.period or np.inf for entry in self.domain.inputs]
        return np.fmod(self.about, turns) / self.domain.per_radian

    @property
    def group(self) -> Group:
        matrix = np.diag(self.flips).astype(int).tolist()
        return Group((Reflection(tuple(map(tuple, matrix)), self.sign),))

    def reflect(self, x: Floats) -> Floats:
        """The images of points (M, q) in the user's units."""
        return 2 * np.array(self.about) + self.flips * x

    def describe(self) -> str:
        places = zip(self.domain.names, self.about, self.flips, strict=True)
        where = ", ".join(f"{name} = {place:.10g}" for name, place, flip in places if flip < 0)
        return f"f is {self.kind} about {where}"
