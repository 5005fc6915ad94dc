"""Models as plain JSON values."""

from dataclasses import fields
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.gp.edges import Edge
from mintorus.gp.features import Feature
from mintorus.gp.model import Centre, Model, Part
from mintorus.gp.noise import WhiteNoise
from mintorus.gp.record.noise import CorrelatedNoise
from mintorus.gp.record.terms import (
    Background,
    Bend,
    Constituents,
    Drift,
    Effects,
    Growth,
    Lags,
    Shapes,
    Wander,
)
from mintorus.gp.uneven import UnevenNoise
from mintorus.gp.warp import WarpedNoise
from mintorus.gp.waves import FREE, Constant, Lines, Stationary, Tabulated
from mintorus.runtime.arrays import as_floats
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space, read_frequencies
from mintorus.torus.groups import Group, Reflection, Repeat

# A file names a kind, and never a class: loading it runs no code of its choosing.
KINDS: dict[str, type[Part]] = {
    each.kind: each
    for each in (Constant, Stationary, Lines, Tabulated, Feature, WhiteNoise, WarpedNoise, Centre)
} | {
    each.kind: each
    for each in (
        Constituents,
        Background,
        Effects,
        Bend,
        Shapes,
        Drift,
        Growth,
        Lags,
        Wander,
        CorrelatedNoise,
        UnevenNoise,
        Edge,
    )
}


def model_record(model: Model) -> list[dict[str, Any]]:
    """The terms, the noise and the centre, each as its kind and its fields."""
    return [
        {"kind": part.kind} | {each.name: _plain(getattr(part, each.name)) for each in fields(part)}
        for part in model.parts
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, Group):
        return {"reflections": value.reflections, "repeats": value.repeats}
    return value.tolist() if isinstance(value, np.ndarray) else value


def read_model(domain: Domain, record: list[dict[str, Any]]) -> Model:
    parts: list[Any] = []
    for entry in record:
        if entry["kind"] not in KINDS:
            raise InputError(f"{entry['kind']!r} is no part of a model that this mintorus knows")
        # A trend's "turn" was once stored, and is now read from its weights.
        given = {n: _field(domain, n, v) for n, v in entry.items() if n not in ("kind", "turn")}
        parts.append(KINDS[entry["kind"]](**given))
    model = Model(tuple(parts[:-2]), *parts[-2:])
    if model.parameters.shape != model.hyperprior[0].shape:
        raise InputError("A part of the model has the wrong number of parameters")
    return model


def _field(domain: Domain, name: str, value: Any) -> Any:
    if name == "group":
        return Group(
            tuple(Reflection(tuple(map(tuple, m)), int(sign)) for m, sign in value["reflections"]),
            tuple(Repeat(tuple(d), int(order), int(sign)) for d, order, sign in value["repeats"]),
        )
    if not isinstance(value, list):
        return value
    if name == "modes":
        return read_frequencies(value, domain.q)
    if name == "even":
        return tuple(value)
    if not np.isfinite(numbers := as_floats(value, f"The {name}")).all():
        raise InputError(f"The {name} must be finite")
    return numbers


def read_version_1(domain: Domain, record: dict[str, Any]) -> Model:
    """Format 1 held the variance of each coefficient, and the noise, with nothing left to learn."""
    space = Space(
        read_frequencies(record["frequencies"], domain.q), domain.even, record["symmetry"]
    )
    prior, jitter, inflation = (
        _field(domain, n, record[n]) for n in ("prior", "jitter", "inflation")
    )
    for name, values in ("prior", prior), ("jitter", jitter), ("inflation", inflation):
        if np.ndim(values) != 1 or not len(values) or values.min() <= 0:
            raise InputError(f"The {name} must be a list of positive numbers.")
    if len(prior) != space.size:
        raise InputError(f"The prior needs {space.size} variances.")
    variances = np.zeros((len(space.modes), 2))
    variances.flat[space.slots] = np.minimum(prior, FREE**3)
    noise = WhiteNoise(np.log(jitter), inflation)
    return Model(
        (Tabulated(np.zeros(0), space.modes, variances),), noise, Centre(np.zeros(domain.q))
    )
