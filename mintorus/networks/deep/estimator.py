"""The estimator `deep`: a network learnt from inputs and outputs alone (Theorem 4.2)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mintorus.networks.deep.graph import Arguments
from mintorus.networks.deep.model import DeepNetwork
from mintorus.networks.deep.training import POOR, Training
from mintorus.results.fit import Fit
from mintorus.results.result import Status
from mintorus.runtime.plain import plain
from mintorus.runtime.threads import blas_threads
from mintorus.torus.samples import Samples

Degrees = float | Mapping[str, float]


def deep(
    samples: Samples,
    *,
    graph: Arguments,
    degree: Degrees | None = None,
    rounds: int = 8,
    held_out: float = 0.1,
    seed: int = 0,
) -> Fit:
    """A polynomial for each node of `graph`, of at most `degree`, by a search in `rounds`."""
    training = Training(samples, graph, degree, held_out, seed)
    with blas_threads():
        nodes = training.search(rounds)
        network = training.network(training.with_held_out(nodes))
    settings = {"degree": degree, "rounds": rounds, "held_out": held_out, "seed": seed}
    fit = network_fit(network, samples, "deep", "local", settings, training.degrees)
    return with_search(fit, training, training.network(nodes))


def network_fit(
    network: DeepNetwork,
    samples: Samples,
    estimator: str,
    status: Status,
    settings: Mapping[str, Any],
    degrees: Mapping[str, float],
    weight: float = 1.0,
) -> Fit:
    """The Fit of a network. Its objective is R_{N,G} of (4.7), summed over the sources too."""
    own, norms = network.degrees, network.node_norms()
    N = {name: own[name] if math.isinf(degrees[name]) else degrees[name] for name in own}
    nodes = {
        name: {"degree": N[name], "coefficients": node.space.size, "w_star": list(norms[name])}
        for name, node in network.nodes.items()
    }
    notes = [
        f"The network is {network.formula}, with {network.size:,} coefficients. The objective is "
        "its R_{N,G} of (4.7), with each node's W* norm bounded from above."
    ]
    taken = {argument for arguments in network.graph.values() for argument in arguments}
    if unused := [name for j, name in enumerate(samples.domain.names) if j not in taken]:
        notes.append(f"No node takes {', '.join(unused)}, so the fit does not vary with that.")
    given = {name: plain(value) for name, value in settings.items() if value is not None}
    fit = Fit(
        network,
        samples,
        estimator,
        status=status,
        settings={"graph": network.graph.to_dict(), **given},
        findings={"nodes": nodes},
        notes=tuple(notes),
    )
    penalty = sum(norms[name][1] / N[name] for name in N)
    return replace(fit, objective=fit.training_error + weight * penalty)


def with_search(fit: Fit, training: Training, before_refit: DeepNetwork) -> Fit:
    """`fit`, with the errors of `before_refit`, which has not seen the held-out samples."""
    errors = training.held_out_errors(before_refit) / training.spread
    share = float(np.sqrt(np.mean(errors**2)))
    rms, largest = share * training.spread, float(np.abs(errors).max()) * training.spread
    notes = [
        "The problem is not convex, so a better network may exist. Before it was fitted to "
        f"{len(errors):,} held-out samples too, this one missed them by {rms:.2g} RMS and "
        f"{largest:.2g} at most. Those are estimates, and not bounds."
    ]
    if training.untested:
        notes.append(
            f"Too few distinct points reach {', '.join(training.untested)} to hold any out, so "
            "those errors say nothing of the fit between them."
        )
    if share > POOR:
        notes.append(
            f"That RMS error is {share:.0%} of the standard deviation of the values. Unless they "
            "are so noisy, the graph is wrong, the samples are too few, or the search failed: try "
            "another `seed`, or more `rounds`."
        )
    findings = {
        "held_out_samples": len(errors),
        "held_out_rms": rms,
        "held_out_max": largest,
        "rounds": training.rounds,
    }
    return replace(fit, findings={**findings, **fit.findings}, notes=(*fit.notes, *notes))
