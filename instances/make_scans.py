"""Compute the torsion scans in this folder: python instances/make_scans.py

Needs PySCF and RDKit, which mintorus itself does not use. Energies are in kcal/mol above the
lowest point of each scan, and angles in degrees.
"""

from itertools import product
from pathlib import Path

import numpy as np
from pyscf import gto, scf
from rdkit import Chem
from rdkit.Chem import AllChem, rdMolTransforms

HERE = Path(__file__).parent
KCAL_PER_HARTREE = 627.509474
ANGSTROM_PER_BOHR = 0.529177211


def relaxed_molecule(smiles, torsions, angles):
    """The MMFF94 geometry with the given torsions held, and its energy without the restraints."""
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    AllChem.EmbedMolecule(molecule, randomSeed=1)
    properties = AllChem.MMFFGetMoleculeProperties(molecule)
    for atoms, angle in zip(torsions, angles, strict=True):
        rdMolTransforms.SetDihedralDeg(molecule.GetConformer(), *atoms, float(angle))
    field = AllChem.MMFFGetMoleculeForceField(molecule, properties)
    for atoms in torsions:
        field.MMFFAddTorsionConstraint(*atoms, True, 0.0, 0.0, 100.0)
    field.Minimize(maxIts=20_000, forceTol=1e-6, energyTol=1e-10)
    return molecule, AllChem.MMFFGetMoleculeForceField(molecule, properties).CalcEnergy()


def hartree_fock(molecule, torsion, angle, basis):
    """A converged calculation with one torsion turned rigidly to the angle."""
    conformer = molecule.GetConformer()
    rdMolTransforms.SetDihedralDeg(conformer, *torsion, float(angle))
    symbols = [atom.GetSymbol() for atom in molecule.GetAtoms()]
    atoms = list(zip(symbols, conformer.GetPositions(), strict=True))
    calculation = scf.RHF(gto.M(atom=atoms, basis=basis, verbose=0)).run(conv_tol=1e-11)
    if not calculation.converged:
        raise RuntimeError(f"no convergence at {angle} degrees")
    return calculation


def write(name, origin, header, columns):
    table = np.column_stack(columns)
    formats = ["%g" if title.endswith("_deg") else "%.6f" for title in header]
    top = f"# {origin}\n{','.join(header)}"
    np.savetxt(HERE / name, table, fmt=formats, delimiter=",", header=top, comments="")


def butane():
    torsion, angles = (0, 1, 2, 3), np.arange(-180, 180, 10)
    molecule, _ = relaxed_molecule("CCCC", [torsion], [180])
    energy = np.array([hartree_fock(molecule, torsion, a, "6-31g").e_tot for a in angles])
    energy = KCAL_PER_HARTREE * (energy - energy.min())
    origin = "Butane, rigid C-C-C-C scan, RHF/6-31G (PySCF) on the MMFF94 anti geometry (RDKit)."
    header = ["phi_deg", "energy_kcal"]
    write("butane.csv", origin, header, [angles, energy])
    kept = (angles <= 70) | (angles >= 150)
    origin += " 80 to 140 left out."
    write("butane_gap.csv", origin, header, [angles[kept], energy[kept]])


def hydrogen_peroxide():
    torsion, angles = (2, 0, 1, 3), np.arange(-180, 180, 20)
    molecule, _ = relaxed_molecule("OO", [torsion], [120])
    energy, gradient = [], []
    for angle in angles:
        calculation = hartree_fock(molecule, torsion, angle, "cc-pvdz")
        _, near, far, moving = molecule.GetConformer().GetPositions()[list(torsion)]
        axis = (far - near) / np.linalg.norm(far - near)
        bohr_per_degree = np.cross(axis, moving - far) * np.pi / 180 / ANGSTROM_PER_BOHR
        energy.append(calculation.e_tot)
        gradient.append(calculation.nuc_grad_method().kernel()[torsion[3]] @ bohr_per_degree)
    energy = np.array(energy) - min(energy)
    write(
        "peroxide_gradient.csv",
        "Hydrogen peroxide, rigid H-O-O-H scan, RHF/cc-pVDZ (PySCF). The gradient is dE/dphi.",
        ["phi_deg", "energy_kcal", "gradient_kcal_per_degree"],
        [angles, KCAL_PER_HARTREE * energy, KCAL_PER_HARTREE * np.array(gradient)],
    )


def pentane():
    torsions = [(0, 1, 2, 3), (1, 2, 3, 4)]
    angles = np.array(list(product(range(-180, 180, 20), repeat=2)))
    energy = np.array([relaxed_molecule("CCCCC", torsions, pair)[1] for pair in angles])
    write(
        "pentane.csv",
        "Pentane, relaxed scan of both C-C-C-C torsions, MMFF94 (RDKit).",
        ["phi_deg", "psi_deg", "energy_kcal"],
        [angles, energy - energy.min()],
    )


if __name__ == "__main__":
    hydrogen_peroxide()
    pentane()
    butane()
