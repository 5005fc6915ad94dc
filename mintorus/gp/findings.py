"""A model's symmetries, in the user's units and words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from mintorus.gp.default import Assumptions
from mintorus.gp.model import Model
from mintorus.gp.posterior import Posterior
from mintorus.runtime.arrays import TAU, Floats
from mintorus.torus.domain import Domain
from mintorus.torus.groups import Group, Reflection, Repeat

NEARLY = 0.9  # a symmetry of less than this share of the variance is that of a detail only


def symmetries(
    posterior: Posterior, rivals: Sequence[tuple[float, Model]], assumed: Assumptions
) -> list[dict[str, Any]]:
    """Each symmetry that was found: its `kind`, the `inputs` that it moves, and a `description`.

    `share` is that of the fit's variance in the terms which have it, and `probability` that of the
    models which have it, among those that were weighed.
    """
    model, samples = posterior.model, posterior.data.samples
    chances = softmax([0, *(odds for odds, _ in rivals)])
    models = [model, *(rival for _, rival in rivals)]
    powers = np.zeros(len(model.terms))
    for i, (columns, span) in enumerate(zip(posterior.columns, posterior.spans, strict=True)):
        if space := columns.space:
            squares = columns.combine(posterior.weights[span]) ** 2 * space.mean_squares
            powers[i] = squares[space.frequencies.any(axis=1)].sum()
    found = []
    for symmetry in dict.fromkeys(_of_model(model)):
        share = powers @ [symmetry in _of_term(term) for term in model.terms] / (powers.sum() or 1)
        if symmetry not in assumed.group(samples).reflections and share > NEARLY:
            chance = chances @ [symmetry in _of_model(each) for each in models]
            facts = _describe(symmetry, samples.domain, model.centre.parameters)
            found.append(facts | {"share": float(share), "probability": float(chance)})
    return found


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
