"""Each format is read back by its program's formula. tests/benchmarks/dihedrals.py runs OpenMM."""

from xml.etree import ElementTree

import numpy as np
import pytest

import mintorus as mt
from mintorus.exports.dihedrals import dihedral_terms

PHI = np.arange(0, 360, 15.0)


def kcal(phi):
    t = np.radians(phi)
    return 2 + 0.8 * np.cos(t - 0.7) - 0.3 * np.cos(2 * t) + 1.1 * np.sin(3 * t)


def fitted(x=PHI, y=None, period=360, name="energy", frequencies=(1, 2, 3)):
    scan = mt.Samples(x, kcal(PHI) if y is None else y, period, y_name=name)
    return mt.fit(scan, "least-squares", frequencies=list(frequencies))


def amber(text):
    lines = text.split("DIHE\n")[1].split("\n\n")[0].splitlines()
    rows = [
        [float(line[a:b]) for a, b in ((11, 15), (15, 30), (30, 45), (45, 60))] for line in lines
    ]
    assert [pn < 0 for *_, pn in rows] == [True] * (len(rows) - 1) + [False]
    return [(abs(pn), 4.184 * pk / divisor, np.radians(phase)) for divisor, pk, phase, pn in rows]


def gromacs(text):
    rows = [line.split()[4:] for line in text.splitlines() if line[0] not in ";["]
    assert {row[0] for row in rows} == {"9"}
    return [(int(n), float(k), np.radians(float(phase))) for _, phase, k, n in rows]


def openmm(text):
    found = ElementTree.fromstring(text).find("PeriodicTorsionForce/Proper").attrib
    numbers = range(1, 1 + (len(found) - 4) // 3)
    return [[float(found[f"{key}{i}"]) for key in ("periodicity", "k", "phase")] for i in numbers]


def profile(terms, phi):
    """In kJ/mol, from its value at the first angle."""
    energy = sum(k * (1 + np.cos(n * np.radians(phi) - phase)) for n, k, phase in terms)
    return energy - energy[0]


@pytest.mark.parametrize("read", [amber, gromacs, openmm])
@pytest.mark.parametrize(
    ("unit", "per_kcal"),
    [
        ("kcal/mol", 1),
        ("kJ/mol", 4.184),
        ("hartree", 1 / 627.509474),
        ("eV", 0.04336410424),
        ("J/mol", 4184),
        ("cm-1", 349.755088),
    ],
)
def test_the_terms_give_the_energies_in_the_programs_unit(read, unit, per_kcal):
    text = dihedral_terms(fitted(y=per_kcal * kcal(PHI)), read.__name__, energy_unit=unit)
    phi = np.linspace(-180, 180, 50)
    assert profile(read(text), phi) == pytest.approx(4.184 * (kcal(phi) - kcal(-180)), abs=2e-6)


def test_radians_and_a_scan_of_one_third_of_a_turn():
    in_radians = fitted(np.radians(PHI), period="2pi", name="E (kcal/mol)")
    expected = 4.184 * (kcal(PHI) - kcal(0))
    assert profile(openmm(dihedral_terms(in_radians, "openmm")), PHI) == pytest.approx(expected)
    methyl = fitted(PHI / 3, period=120, name="energy_kcal")
    assert profile(openmm(dihedral_terms(methyl, "openmm")), PHI / 3) == pytest.approx(expected)


def test_atom_types_keep_ambers_columns():
    text = dihedral_terms(fitted(name="kJ"), "amber", atoms="X-CT-N*-H")
    assert text.splitlines()[4].startswith("X -CT-N*-H    1 ")


@pytest.mark.parametrize(
    ("fit", "options", "message"),
    [
        ({}, {}, "`energy_unit`"),
        ({}, {"energy_unit": "mev"}, "no unit"),
        ({"name": "kcal"}, {"atoms": ["CT", "CT", "CT", "HC1"]}, "two characters"),
        ({"name": "kcal"}, {"atoms": ["a", "b", "c", '"']}, "four atom types"),
        ({"name": "kcal", "period": 365}, {}, "period 360"),
    ],
)
def test_what_cannot_be_written_is_refused(fit, options, message):
    with pytest.raises(mt.InputError, match=message):
        dihedral_terms(fitted(**fit), "amber", **options)
