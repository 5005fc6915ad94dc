"""What the other layers need from any fitted function: a polynomial or a network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

from numpy.typing import ArrayLike

from mintorus.runtime.arrays import Floats
from mintorus.torus.domain import Domain

Band = tuple[Floats, Floats]  # lower and upper


class Model(Protocol):
    """A function on a domain, which can be bounded and stored."""

    kind: ClassVar[str]  # its name in a model file

    @property
    def domain(self) -> Domain: ...

    @property
    def rounding(self) -> float:
        """A bound on the error of one computed value."""

    def __call__(self, x: ArrayLike) -> Floats:
        """The values at points in the user's units."""

    def at_angles(self, angles: Floats) -> Floats:
        """The values at angles (M, q)."""

    def slope_bounds(self) -> Floats:
        """For each input, a proven bound on sup |d/dtheta_j|."""

    def to_dict(self) -> dict[str, Any]:
        """The model as plain JSON values, which `from_dict` reads."""


@dataclass(frozen=True)
class Uncertainty:
    """A model's error, with the words that say what kind of statement it is.

    A guaranteed one is certain under its assumptions, and a probable one is proved to hold with
    a stated chance. `band` holds f, and `size` is that of the error. Both take points in the
    user's units.
    """

    kind: Literal["guaranteed", "probable", "estimated"]
    band: Callable[[Floats], Band]
    size: Callable[[Floats], Floats]
    band_name: str
    size_name: str
