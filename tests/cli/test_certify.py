"""The assumptions reach the certificate from every command, and its kind is never lost."""

from pathlib import Path

import numpy as np
import pytest

import mintorus as mt


@pytest.fixture
def noisy(mintorus):
    """Half a scan of cos(x - 30) + cos(2 (x - 30)) / 2, with a sigma for each row."""
    rng = np.random.default_rng(0)
    x, sigma = rng.uniform(30, 210, 120), rng.uniform(0.02, 0.05, 120)
    t = np.radians(x - 30)
    rows = np.c_[x, np.cos(t) + np.cos(2 * t) / 2 + sigma * rng.normal(size=120), sigma]
    np.savetxt("half.csv", rows, delimiter=",", header="phi,energy,error", comments="")
    fit = "fit half.csv --period 360 --sigma error --symmetry even --about 30"
    assert mintorus(f"{fit} -o half.json").status == 0
    return fit


def test_every_interface_proves_the_same(mintorus, noisy):
    stated = {"degree": 4, "symmetry": "even", "about": 30, "confidence": 0.9}
    expected = mt.load("half.json").certify(sigma=True, **stated).worst_case
    options = " ".join(f"--{name} {value}" for name, value in stated.items())
    records = [mintorus(f"certify half.json --sigma true {options} --json").json]
    options = " ".join(f"--assume {name}={value}" for name, value in stated.items())
    records.append(mintorus(f"{noisy} {options} --json").json["certificate"])
    lines = "\n".join(f"{name} = {value!r}" for name, value in stated.items())
    Path("half.toml").write_text(
        '[data]\nfile = "half.csv"\nperiod = 360\nsigma = "error"\n'
        f'[fit]\nsymmetry = "even"\nabout = 30\n[assume]\nsigma = true\n{lines}\n'
    )
    records.append(mintorus("solve half.toml --json").json["certificate"])
    for record in records:
        assert record["worst_case"] == pytest.approx(expected, rel=1e-6)
        assert (record["kind"], record["confidence"], record["about"]) == ("probable", 0.9, [30])
    assert mintorus("solve half.toml --noise 0.2 --json").json["certificate"]["confidence"] is None


def test_a_fit_s_symmetry_is_not_assumed_unasked(mintorus, noisy):
    run = mintorus(f"{noisy} --rms 2,0.001 --json")
    assert run.json["certificate"]["symmetry"] is None
    assert "--assume symmetry=even" in run.err


def test_a_probable_bound_is_never_called_guaranteed(mintorus, noisy):
    assumed = "--rms 2,0.001 --sigma 0.05 --symmetry even --about 30"
    report = mintorus(f"certify half.json {assumed} --tolerance 0.2 --plot band.svg").out
    assert "That stands up to" in report and "uaranteed" not in report
    picture = Path("band.svg").read_text()
    assert "95% confidence" in picture and "uaranteed" not in picture
    header, row = mintorus(f"predict half.json --at 300 {assumed}").out.splitlines()
    table = dict(zip(header.split(","), map(float, row.split(",")), strict=True))
    assert table["band_low"] < -0.5 < table["band_high"] < -0.4 and table["confidence"] == 0.95
    record = mintorus(f"lookup half.json --size 64 {assumed} --json").json
    assert record["guaranteed_error"] is None and record["probable_error"] < 0.2


def test_the_margin_can_be_assumed(mintorus):
    assert mintorus("fit instances/butane.csv --period 360 -o model.json").status == 0
    command = "certify model.json --noise 0.001 --json --curvature"
    margin = mintorus(f"{command} 0.05 --tolerance 5").json["margin"]
    bound = margin["assumptions"][0]["curvature"]
    assert mintorus(f"{command} {bound}").json["worst_case"] <= 5
    assert mintorus(f"{command} {1.04 * bound}").json["worst_case"] > 5
    assert "Theorem 3.3" in mintorus("certify model.json --noise 0.001 --slope 1 --theorem").out
