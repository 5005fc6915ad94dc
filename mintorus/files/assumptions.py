"""What is assumed about the function, as the command line and problem files state it."""

from collections.abc import Mapping
from typing import Any

from mintorus.errors import InputError

KEYWORDS = ("noise", "slope", "w_star")


def read_assumptions(stated: Mapping[str, Any]) -> dict[str, Any] | None:
    """The factory's `assume` from plain values, or None if nothing is stated."""
    given = {name: value for name, value in stated.items() if value is not None}
    for name in given.keys() - KEYWORDS:
        raise InputError(f"{name!r} is not an assumption. Use {', '.join(KEYWORDS)}.")
    if given and ("noise" not in given or len(given) == 1):
        raise InputError(
            "A certificate needs `noise`, a bound on every sample's error (it may be 0), and a "
            "bound on the function, such as `slope` or `w_star`."
        )
    return given or None
