"""The classes of functions, each in a file or folder, and their keywords."""

from typing import Any

from mintorus.certificates.classes.curvature import CurvatureBound
from mintorus.certificates.classes.degree import DegreeBound
from mintorus.certificates.classes.rms import RmsBound
from mintorus.certificates.classes.slope import SlopeBound
from mintorus.certificates.classes.sobolev.ball import SobolevBall
from mintorus.certificates.classes.w_star import WStarBall
from mintorus.certificates.interface import ModelClass
from mintorus.errors import InputError

__all__ = ["CurvatureBound", "DegreeBound", "RmsBound", "SlopeBound", "SobolevBall", "WStarBall"]

NOISES = ("noise", "derivative_noise")  # the assumptions that say nothing about the function
KINDS: list[type[ModelClass]] = [
    SlopeBound,
    CurvatureBound,
    RmsBound,
    DegreeBound,
    SobolevBall,
    WStarBall,
]
BY_KEYWORD = {each.keyword: each for each in KINDS}


def read_classes(*classes: Any, **settings: Any) -> tuple[ModelClass, ...]:
    """The classes that a user gave as values, or by keyword. A setting of None is left out."""
    for entry in classes:
        if not isinstance(entry, ModelClass):
            raise InputError(
                f"{entry!r} is no model class. Name the assumption, as in `slope=0.3` or "
                "`w_star=4`, or pass a class such as SobolevBall(3, 50.0)."
            )
    if unknown := sorted(set(settings) - set(BY_KEYWORD)):
        known = ", ".join(f"`{keyword}`" for keyword in BY_KEYWORD)
        raise InputError(
            f"`{unknown[0]}` is no assumption. Give `noise` or `sigma`, and any of {known}."
        )
    named = [BY_KEYWORD[key].of(value) for key, value in settings.items() if value is not None]
    if not classes and not named:
        raise InputError(
            "Samples alone say nothing about f between them, so a certificate needs an assumption. "
            "Give `slope` (a bound on |df/dx| in your units), `curvature`, `rms`, `degree`, "
            "`sobolev` or `w_star`."
        )
    return (*classes, *named)
