"""The interpolating network of Theorem 3.2.

It is G(phi, T) for T = sigma_N(f) + sum a_j Phi_N(x - x_j), with the a_j for which the network
passes through the samples. (3.8) shifts the network of Phi_N to each x_j. Here the kernel is
shifted first, so that all translates share their units, and there are M times fewer. Either way
each entry of the system moves by at most the left side of (3.9), which is all that the proof uses.
"""

from dataclasses import replace

import numpy as np

from mintorus.errors import InputError
from mintorus.estimators.kernel.conditioning import system_at
from mintorus.estimators.kernel.interpolants import kernel, kernel_fourier
from mintorus.estimators.statement import Solve
from mintorus.networks.periodic.activations import ActivationLike, read_activation
from mintorus.networks.periodic.convert import DEFAULT_TOL, as_fit, smallest_network
from mintorus.networks.periodic.network import PeriodicNetwork
from mintorus.results.fit import Fit
from mintorus.solvers.stopping import EQUALITY_TOL
from mintorus.torus.frequencies import Degree
from mintorus.torus.kernel_system import KernelSystem
from mintorus.torus.known import Function
from mintorus.torus.samples import Samples

MOST_CORRECTIONS = 100


def kernel_network(
    samples: Samples,
    *,
    known: Function | None = None,
    degree: Degree | None = None,
    cutoff: str = "h",
    activation: ActivationLike = "smooth-relu",
    size: int | None = None,
    solve: Solve,
) -> Fit:
    """A network with zero training error, near T# if f is `known` and near L_N if not.

    By default its `size` is the least that meets (3.9) and keeps it close to that polynomial.
    """
    phi = read_activation(activation)
    if known is None:
        first = solve(kernel(samples, degree=degree, cutoff=cutoff))
    else:
        first = solve(kernel_fourier(samples, known=known, degree=degree, cutoff=cutoff))
    N = first.settings.get("degree", first.degree)
    system = system_at(samples, N, cutoff)
    # M entries of size alpha change the matrix by M alpha, and half its least eigenvalue is safe.
    alpha_star = float(system.spectrum[0] / (2 * len(system.angles)))
    if size is None:
        tol, most_miss = DEFAULT_TOL * samples.scale, alpha_star / system.kernel.peak
        size = smallest_network(first.polynomial, phi, tol, most_miss).size
    model = _corrected(PeriodicNetwork(first.polynomial, phi, size), system, samples.scale)
    alpha = phi.miss(size) * system.kernel.peak
    verdict = "holds" if alpha <= alpha_star else "is not met, though the system was solved"
    found = as_fit(model, first, "kernel-network", f"(3.9) {verdict}.")
    return replace(
        found,
        settings={**first.settings, "degree": np.asarray(N).tolist(), **found.settings},
        solver=first.solver,
        findings={**found.findings, "alpha": alpha, "alpha_star": alpha_star},
        notes=(*first.notes, *found.notes),
    )


def _corrected(model: PeriodicNetwork, system: KernelSystem, scale: float) -> PeriodicNetwork:
    """Solve (3.7): add the kernel interpolant of the residual, which under (3.9) halves it."""
    wanted = model.polynomial.at_angles(system.angles)
    best, least = model, np.inf
    for _ in range(MOST_CORRECTIONS):
        residual = wanted - model.at_angles(system.angles)
        if (length := float(np.linalg.norm(residual))) >= least:
            break
        best, least = model, length
        model = replace(model, polynomial=model.polynomial + system.interpolant(residual))
    if np.abs(wanted - best.at_angles(system.angles)).max() > EQUALITY_TOL * scale + best.rounding:
        raise InputError(
            f"With `size={model.size}` the network is too far from the kernel to pass through the "
            "samples. Raise it, or leave it out."
        )
    return best
