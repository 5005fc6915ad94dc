"""A model's symmetries and warp, in the user's units and words."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from mintorus.gp.default import Assumptions
from mintorus.gp.design import embedding, joined
from mintorus.gp.model import Model
from mintorus.gp.posterior import Posterior
from mintorus.gp.warp import WarpedNoise
from mintorus.gp.waves import Constant
from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.torus.domain import Domain
from mintorus.torus.groups import Group, Reflection, Repeat
from mintorus.torus.orbits import symmetric_sums

NEARLY = 0.9  # a symmetry of less than this share of the variance is that of a detail only


def symmetries(
    posterior: Posterior, rivals: Sequence[tuple[float, Model]], assumed: Assumptions
) -> list[dict[str, Any]]:
    """Each symmetry that was found: its `kind`, the `inputs` that it moves, and a `description`.

    `share` is that of the fit's variance which has it, and `probability` that of the models which
    have it, among those that were weighed.
    """
    model, samples = posterior.model, posterior.data.samples
    chances = softmax([0, *(odds for odds, _ in rivals)])
    models = [model, *(rival for _, rival in rivals)]
    found = []
    for symmetry in dict.fromkeys(_of_model(model)):
        if symmetry.sign < 0 and isinstance(model.noise, WarpedNoise):  # it is g(f) that has it
            continue
        is_stated = symmetry in assumed.group(samples).reflections
        if not is_stated and (share := _share(posterior, symmetry)) > NEARLY:
            chance = chances @ [symmetry in _of_model(each) for each in models]
            facts = _describe(symmetry, samples.domain, model.centre.parameters)
            found.append(facts | {"share": share, "probability": float(chance)})
    return found


def warp(model: Model) -> dict[str, Any]:
    """If the terms model a shifted `power` of y: that, and its slope at the top over the bottom."""
    if not isinstance(model.noise, WarpedNoise):
        return {}
    _, s, t = model.noise.parameters.tolist()
    return {"warp": {"power": s / (t or EPS), "slope_ratio": math.exp(s - t)}}


def _share(posterior: Posterior, symmetry: Reflection | Repeat) -> float:
    """Of the fit's variance, that of its projection on the polynomials with this symmetry."""
    if all(symmetry in _of_term(t) or isinstance(t, Constant) for t in posterior.model.terms):
        return 1.0
    space, basis = joined(posterior.columns)
    mean = basis @ posterior.weights * np.sqrt(space.mean_squares) * space.frequencies.any(axis=1)
    group, centre = Group().plus(symmetry), posterior.model.centre.parameters
    own, sums = symmetric_sums(group, space.modes, space.even, centre).expanded
    part = embedding(space, own) @ mean
    return float(np.sum((part if sums is None else part @ sums) ** 2) / (mean @ mean or 1))


def _of_term(term: Any) -> list[Reflection | Repeat]:
    group = getattr(term, "group", Group())
    return [*group.reflections, *group.repeats]


def _of_model(model: Model) -> list[Reflection | Repeat]:
    return [each for term in model.terms for each in _of_term(term)]


def _describe(symmetry: Reflection | Repeat, domain: Domain, centre: Floats) -> dict[str, Any]:
    names, scales = [entry.name for entry in domain.inputs], domain.per_radian
    parity = "even" if symmetry.sign > 0 else "odd"
    effect = "repeats" if symmetry.sign > 0 else "changes sign"
    if isinstance(symmetry, Repeat):
        moved = np.flatnonzero(symmetry.direction).tolist()
        inputs = [names[j] for j in moved]
        if set(moved) <= set(domain.even):
            middles = [float(np.mean(domain.inputs[j].interval or 0)) for j in moved]
            return _mirror(parity, inputs, middles, scales[moved])
        if not symmetry.order:
            text = (
                f"depends on the phases' {'difference' if min(symmetry.direction) >= 0 else 'sum'}"
            )
            return {
                "kind": "diagonal",
                "inputs": inputs,
                "description": f"{text}: {', '.join(inputs)}",
            }
        steps = [
            f"a mirror of {names[j]}" if j in domain.even else
            f"{TAU * scales[j] / symmetry.order:.6g} in {names[j]}" for j in moved
        ]  # fmt: skip
        text = f"{effect} after {' and '.join(steps)}"
        return {
            "kind": "repeat",
            "inputs": inputs,
            "order": symmetry.order,
            "sign": symmetry.sign,
            "description": text,
        }
    diagonal = np.diagonal(symmetry.matrix)
    moved = np.flatnonzero(diagonal != 1).tolist()
    inputs = [names[j] for j in moved]
    if diagonal.all():  # a mirror recurs after half a turn; one just below 0 is given there
        places = ((centre + 0.01) % np.pi - 0.01) * scales
        return _mirror(parity, inputs, [float(places[j]) for j in moved], scales[moved])
    i, j = moved
    sign = symmetry.matrix[i][j]
    shift = ((centre[i] - sign * centre[j] + np.pi) % TAU - np.pi) * scales[i]
    line = f"{names[i]} = {'-' * (sign < 0)}{names[j]}" + f" {shift:+.4g}" * (
        bool(abs(shift) > 1e-4 * scales[i])
    )
    text = f"{parity} under the exchange of {names[i]} and {names[j]}, about {line}"
    return {"kind": "exchange", "inputs": inputs, "sign": symmetry.sign, "description": text}


def _mirror(parity: str, inputs: list[str], about: list[float], scales: Floats) -> dict[str, Any]:
    # To about a thousandth of a radian.
    shown = [round(a, 3 - round(np.log10(s))) + 0.0 for a, s in zip(about, scales, strict=True)]
    where = ", ".join(f"{name} = {place:.10g}" for name, place in zip(inputs, shown, strict=True))
    return {
        "kind": parity,
        "inputs": inputs,
        "about": about,
        "description": f"{parity} about {where}",
    }
