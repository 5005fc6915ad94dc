"""A torsion profile as the dihedral terms of a force field.

Amber, GROMACS and OpenMM all sum k (1 + cos(n phi - phase)), with phi = 0 at cis. They differ in
the units of k and of the phase, and in how a dihedral gets several terms.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mintorus.errors import InputError
from mintorus.results.fit import Fit

# In kJ/mol: the thermochemical calorie, and CODATA 2018.
ENERGY_UNITS = {
    "kJ/mol": 1.0,
    "kcal/mol": 4.184,
    "J/mol": 1e-3,
    "hartree": 2625.4996394799,
    "eV": 96.48533212331,
    "cm-1": 0.01196265656387,
}
PERIOD_TOLERANCE = 1e-4  # So that 6.2832 counts as 2 pi.
PLACEHOLDERS = ("A", "B", "C", "D")

_SPELLINGS = {
    "kJ/mol": "kj",
    "kcal/mol": "kcal",
    "J/mol": "j.mol",
    "hartree": "hartrees?|eh|ha",
    "eV": "ev",
    "cm-1": r"cm\^?-1",
}


class DihedralTerm(NamedTuple):
    n: int
    k: float
    degrees: float


def dihedral_terms(
    fit: Fit, format: str, *, energy_unit: str | None = None, atoms: Sequence[str] | None = None
) -> str:
    """Write a fit in one angle as the dihedral parameters of a simulation program.

    The terms give the fit up to a constant, on one dihedral. Fit the energy that the rest of the
    force field does not already supply.

    Parameters
    ----------
    fit : Fit
        In one input, whose period is 360 or 2 pi, or a whole part of 360 such as 120.
    format : {"amber", "gromacs", "openmm"}
        An frcmod file, a ``[ dihedraltypes ]`` section, or a force-field XML file.
    energy_unit : str, optional
        The unit of the fitted values: "kcal/mol", "kJ/mol", "J/mol", "hartree", "eV" or "cm-1".
        By default the value's name must say it, as "energy_kcal" does.
    atoms : list of str, optional
        The four atom types. By default A, B, C and D stand in for them.

    Returns
    -------
    str
        The file's text.

    Examples
    --------
    >>> import numpy as np, mintorus as mt
    >>> phi = np.arange(0, 360, 30)
    >>> scan = mt.Samples(phi, 1.5 * np.cos(np.radians(3 * phi)), period=360)
    >>> fit = mt.fit(scan, "least-squares", frequencies=[3], symmetry="even")
    >>> print(mt.dihedral_terms(fit, "gromacs", energy_unit="kcal/mol").splitlines()[-1])
    A      B      C      D      9       0.000000     6.27600000   3
    """
    if format not in FORMATS:
        raise InputError(f"`format` must be one of {', '.join(FORMATS)}; not {format!r}.")
    unit, write = FORMATS[format]
    source = _energy_unit(energy_unit, fit.samples.y_name)
    factor, fold = ENERGY_UNITS[source] / ENERGY_UNITS[unit], _periods_in_a_turn(fit)
    table = fit.polynomial.coefficient_table("amplitude-phase")
    terms = [
        DihedralTerm(fold * int(n), factor * amplitude, round(degrees, 9) % 360)
        for n, amplitude, degrees in table[["k", "amplitude", "phase_degrees"]].to_numpy().tolist()
        if n > 0
    ]
    if not terms:
        raise InputError("The fit is a constant, so it has no dihedral terms.")
    constant = factor * fit.polynomial.mean() - sum(term.k for term in terms)
    title = f"From mintorus, for data in {source}. The fit is these terms {constant:+.10g} {unit}."
    return "\n".join(write(terms, _atoms(atoms), title)) + "\n"


def _energy_unit(given: str | None, name: str) -> str:
    text = (name if given is None else given).lower()
    spellings = _SPELLINGS.items()
    found = [
        unit
        for unit, form in spellings
        if re.search(rf"(?<![a-z])(?:{form})(?:mol)?(?![a-z])", text)
    ]
    if len(found) != 1:
        fault = f"The name {name!r} gives no unit." if given is None else f"{given!r} is no unit."
        raise InputError(f"{fault} Give `energy_unit` as one of {', '.join(ENERGY_UNITS)}.")
    return found[0]


def _periods_in_a_turn(fit: Fit) -> int:
    first, *others = fit.samples.domain.inputs
    if first.period and not others and not first.time_unit:
        for parts in (360 / first.period, math.tau / first.period):
            if 1 <= round(parts) <= 12 and abs(parts - round(parts)) <= PERIOD_TOLERANCE * parts:
                return round(parts)
    raise InputError(
        "Dihedral terms need one input: an angle with period 360 or 2pi, or a whole part of that. "
        "For two angles, tabulate the fit with lookup."
    )


def _atoms(atoms: Sequence[str] | None) -> Sequence[str]:
    if atoms is None:
        return PLACEHOLDERS
    if isinstance(atoms, str):
        atoms = re.split(r"\s*,\s*" if "," in atoms else r"\s*-\s*|\s+", atoms.strip())
    if len(atoms) != 4 or not all(re.fullmatch(r"[\w*+'-]+", str(a), re.ASCII) for a in atoms):
        raise InputError("`atoms` must be four atom types, as in `atoms=CT,CT,CT,HC`.")
    return list(map(str, atoms))


def _amber(terms: list[DihedralTerm], atoms: Sequence[str], title: str) -> list[str]:
    """(A2,1X,A2,1X,A2,1X,A2,I4,3F15): IDIVF, PK, PHASE, PN. A negative PN says that more follow."""
    if max(map(len, atoms)) > 2:
        raise InputError("Amber's `atoms` have types of one or two characters.")
    types = "-".join(f"{atom:<2}" for atom in atoms)
    rows = [
        f"{types}   1 {term.k:14.8f} {term.degrees:14.6f} {sign * term.n:14.1f}"
        for term, sign in zip(terms, [-1] * (len(terms) - 1) + [1], strict=True)
    ]
    return [title, "MASS", "", "DIHE", *rows, ""]


def _gromacs(terms: list[DihedralTerm], atoms: Sequence[str], title: str) -> list[str]:
    """Function type 9, whose neighbouring lines for the same types add up."""
    types = " ".join(f"{atom:<6}" for atom in atoms)
    rows = [f"{types} 9 {term.degrees:14.6f} {term.k:14.8f} {term.n:3}" for term in terms]
    header = "; i    j      k      l      func phase (deg)     k (kJ/mol)   n"
    return [f"; {title}", "[ dihedraltypes ]", header, *rows]


def _openmm(terms: list[DihedralTerm], atoms: Sequence[str], title: str) -> list[str]:
    classes = " ".join(f'class{i}="{atom}"' for i, atom in enumerate(atoms, 1))
    rows = [
        f'      periodicity{i}="{n}" phase{i}="{math.radians(degrees)!r}" k{i}="{k!r}"'
        for i, (n, k, degrees) in enumerate(terms, 1)
    ]
    force = ["  <PeriodicTorsionForce>", f"    <Proper {classes}", *rows, "    />"]
    return [
        "<ForceField>",
        f"  <!-- {title} -->",
        *force,
        "  </PeriodicTorsionForce>",
        "</ForceField>",
    ]


FORMATS: dict[str, tuple[str, Callable[[list[DihedralTerm], Sequence[str], str], list[str]]]] = {
    "amber": ("kcal/mol", _amber),
    "gromacs": ("kJ/mol", _gromacs),
    "openmm": ("kJ/mol", _openmm),
}
