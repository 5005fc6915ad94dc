"""The estimator `deep-fourier`: T# of Theorem 4.1, built node by node from known constituents."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mintorus.errors import AssumptionError, InputError, MintorusError
from mintorus.estimators.kernel.conditioning import stable_system
from mintorus.estimators.kernel.interpolants import kernel_fourier
from mintorus.estimators.statement import Solve
from mintorus.networks.deep.estimator import Degrees, network_fit
from mintorus.networks.deep.graph import Argument, Arguments, Graph
from mintorus.networks.deep.model import DeepNetwork
from mintorus.networks.deep.training import read_degrees
from mintorus.results.fit import Fit
from mintorus.results.result import Status
from mintorus.runtime import progress
from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.runtime.checks import positive
from mintorus.torus.extrema import sup_norm
from mintorus.torus.known import Function, Known, roomy_grid
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

CHECKED_POINTS = 2**20  # of the grid on which a node is compared with its formula
SAME_VALUE = 1e-9  # of a formula's size: the rounding allowed in its values


def deep_fourier(
    samples: Samples,
    *,
    graph: Arguments,
    known: Mapping[str, Function],
    degree: Degrees | None = None,
    node_w_star: float | Mapping[str, float] | None = None,
    solve: Solve,
) -> Fit:
    """Each node is Theorem 3.1's T# for its function in `known`, on the points that it sees.

    `node_w_star` bounds the W* norms of those functions. A formula's error needs it to be proved.
    """
    dag = Graph(graph).on(samples.domain)
    if not isinstance(known, Mapping):
        raise InputError("`known` must map the name of each node to its function.")
    degrees, norms = read_degrees(dag, degree), dag.each(node_w_star, "node_w_star")
    values = dict[Argument, Floats](enumerate(samples.angles.T))
    functions: dict[str, Function] = dag.each(known, "known")
    fits, errors = {}, {}
    for done, (name, function) in enumerate(functions.items()):
        progress.report("building nodes", done, len(dag))
        try:
            f = Known(function, dag.domain_of(name, samples.domain))
            angles = np.column_stack([values[argument] for argument in dag[name]])
            values[name] = _periodic_values(f, angles, dag.children(name))
            y = samples.y if name == dag.sink else values[name]
            x = f.domain.from_angles(angles)
            seen = Samples(x, y, domain=f.domain, rows=samples.rows, source=samples.source)
            if math.isinf(degrees[name]):
                degrees[name] = stable_system(seen, "h").kernel.degree
            N = degrees[name]
            fits[name] = solve(kernel_fourier(seen, known=function, degree=N, known_degree=N))
            errors[name] = _distance(f, fits[name].polynomial, norms[name])
        except MintorusError as error:
            raise type(error)(f"Node {name!r}: {error}") from error
    network = DeepNetwork(samples.domain, dag, {name: fit.polynomial for name, fit in fits.items()})
    status: Status = next((fit.status for fit in fits.values() if fit.failed), "constructed")
    settings = {"degree": degrees, "node_w_star": node_w_star}
    fit = network_fit(network, samples, "deep-fourier", status, settings, degrees)
    return _with_bound(replace(fit, solver=fits[dag.sink].solver), network, errors)


def _periodic_values(f: Known, angles: Floats, children: list[str]) -> Floats:
    """f at `angles`, after a check that a full turn of a child's value changes nothing."""
    values = f.at_angles(angles)
    for child in children:
        turned = f.at_angles(angles + TAU * np.equal(f.domain.names, child))
        if np.abs(turned - values).max() > SAME_VALUE * np.abs(values).max():
            raise InputError(
                f"Its function must have period 2 pi in {child!r}, whose value is read as an "
                "angle. Scale the child into a part of the circle, and continue the function "
                "periodically."
            )
    return values


def _distance(f: Known, T: TrigPolynomial, norm: float | None) -> tuple[float, bool]:
    """sup |f - T|, and whether that is a proven bound or only the largest value on a grid."""
    if f.polynomial is not None:
        difference = f.polynomial - T
        cancelled = EPS * np.abs(difference.coefficients).sum()
        return sup_norm(difference.space, difference.coefficients).upper + cancelled, True
    grid = roomy_grid(T.space, CHECKED_POINTS)
    values = f.at_angles(grid.angles).reshape(grid.shape)
    on_grid = T.waves.on_grid(grid).reshape(grid.shape) + T.waves.constant
    largest = float(np.abs(values - on_grid).max())
    if norm is None:
        return largest, False
    norm, halves = positive(norm, "node_w_star", or_zero=True), np.pi / np.array(grid.shape)
    rounding = SAME_VALUE * np.abs(values).max() + T.rounding
    steps = np.array([np.abs(values - np.roll(values, 1, j)).max() for j in range(values.ndim)])
    if (least := ((steps - 2 * rounding) / (2 * halves)).sum()) > norm:
        raise AssumptionError(
            f"Its function's W* norm is at least {least:.4g}, so `node_w_star={norm:g}` is false. "
            "That floor is unsafe to certify with: give a true upper bound."
        )
    return float(largest + norm * halves.max() + T.slope_bounds() @ halves + rounding), True


def _with_bound(fit: Fit, network: DeepNetwork, errors: Mapping[str, tuple[float, bool]]) -> Fit:
    """`fit`, with the nodes' errors and what they come to at the sink: (4.6) in numbers."""
    total = network.propagate({name: error for name, (error, _) in errors.items()})
    total += network.rounding
    if all(proven for _, proven in errors.values()):
        key, note = "error_bound", f"The known composition is within {total:.3g} of it everywhere."
    else:
        key = "error_estimate"
        note = (
            f"The nodes' errors on a grid come to {total:.3g} at the sink. That is an estimate, "
            "and `node_w_star` makes it a bound."
        )
    nodes = {name: {**fit.findings["nodes"][name], "error": errors[name][0]} for name in errors}
    return replace(fit, findings={key: total, "nodes": nodes}, notes=(*fit.notes, note))
