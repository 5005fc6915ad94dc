"""The energies of the exported dihedral terms in OpenMM, beside the fit that they came from.

It needs `pip install openmm parmed`. OpenMM reads its own XML and the GROMACS topology, and ParmEd
reads the Amber file for it.
"""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openmm
from openmm import app, unit
from parmed.amber import AmberParameterSet

import mintorus as mt
from tests.benchmarks.common import print_header, print_row

TYPES = "ABCD"
TOLERANCE = 1e-5  # kJ/mol; the files give 8 decimals of k and 6 of the phase


def from_openmm(text, folder):
    types = "".join(f'<Type name="{t}" class="{t}" element="C" mass="12"/>' for t in TYPES)
    atoms = "".join(f'<Atom name="{t}" type="{t}"/>' for t in TYPES)
    bonds = "".join(f'<Bond from="{i}" to="{i + 1}"/>' for i in range(3))
    residue = f'<Residues><Residue name="M">{atoms}{bonds}</Residue></Residues>'
    chain = f"<ForceField><AtomTypes>{types}</AtomTypes>{residue}</ForceField>"
    topology = app.Topology()
    molecule = topology.addResidue("M", topology.addChain())
    made = [topology.addAtom(t, app.element.carbon, molecule) for t in TYPES]
    for i in range(3):
        topology.addBond(made[i], made[i + 1])
    return app.ForceField(io.StringIO(chain), io.StringIO(text)).createSystem(topology)


def from_gromacs(text, folder):
    lines = ["[ defaults ]", "1 2 no 1 1", "[ atomtypes ]"]
    lines += [
        *(f"{t} {t} 6 12 0 A 0.1 0" for t in TYPES),
        text,
        "[ moleculetype ]",
        "M 3",
        "[ atoms ]",
    ]
    lines += [f"{i} {t} 1 M C{i} {i} 0 12" for i, t in enumerate(TYPES, 1)]
    lines += ["[ dihedrals ]", "1 2 3 4 9", "[ system ]", "M", "[ molecules ]", "M 1", ""]
    (path := folder / "chain.top").write_text("\n".join(lines))
    return app.GromacsTopFile(str(path)).createSystem()


def from_amber(text, folder):
    (path := folder / "chain.frcmod").write_text(text)
    system, force = openmm.System(), openmm.PeriodicTorsionForce()
    for _ in TYPES:
        system.addParticle(12)
    for term in AmberParameterSet(str(path)).dihedral_types[tuple(TYPES)]:
        force.addTorsion(0, 1, 2, 3, int(term.per), term.uphase, term.uphi_k)
    system.addForce(force)
    return system


def energies(system, angles):
    """In kJ/mol. Seen along the bond, +z, a positive angle turns the far atom clockwise (IUPAC)."""
    platform = openmm.Platform.getPlatformByName("Reference")
    context, found = openmm.Context(system, openmm.VerletIntegrator(1), platform), []
    for t in np.radians(angles):
        context.setPositions(np.array([[1, 0, 0], [0, 0, 0], [0, 0, 1], [np.cos(t), np.sin(t), 1]]))
        energy = context.getState(getEnergy=True).getPotentialEnergy()
        found.append(energy.value_in_unit(unit.kilojoule_per_mole))
    return np.array(found)


def main():
    scan = mt.read_samples("instances/butane.csv", period=360)
    skewed = mt.Samples(scan.x + 25, scan.y, period=360)  # so that a phase's sign matters
    fit = mt.fit(skewed, "least-squares", frequencies=[1, 2, 3, 6])
    angles = np.linspace(-180, 180, 101)
    print_header("format", "largest difference, but for a constant (kJ/mol)")
    with TemporaryDirectory() as folder:
        for read in (from_amber, from_gromacs, from_openmm):
            name = read.__name__.removeprefix("from_")
            system = read(mt.dihedral_terms(fit, name, energy_unit="kcal/mol"), Path(folder))
            spread = np.ptp(energies(system, angles) - 4.184 * fit(angles))
            print_row(name, f"{spread:.1e}")
            assert spread < TOLERANCE


if __name__ == "__main__":
    main()
