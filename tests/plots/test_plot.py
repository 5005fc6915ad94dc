"""What the pictures hold is read back from their artists and their files."""

import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import mintorus as mt
from mintorus.plots import scene, style

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def sampled(period, count=30, **options):
    rng = np.random.default_rng(0)
    x = rng.uniform(-180, 180, (count, len(period)))
    y = np.cos(np.radians(x)).sum(axis=1) + rng.normal(0, 0.01, count)
    return mt.Samples(x, y, period, **options)


@pytest.fixture(scope="module")
def line():
    return mt.fit(sampled([360]))


def labels(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def drawn(axes, label):
    [artist] = [each for each in axes.get_children() if str(each.get_label()).startswith(label)]
    return artist


def assert_band(artist, band):
    x, y = artist.get_paths()[0].vertices.T
    lower, upper = band(x)
    assert np.minimum(abs(y - lower), abs(y - upper)).max() < 1e-9 < np.ptp(y - lower)


def test_one_input_shows_the_data_the_fit_its_interval_and_the_diagnostics(line):
    curve, residuals, spectrum = line.plot().axes
    assert curve.get_xlim() == (-180, 180)
    assert np.array_equal(
        drawn(curve, "samples").get_xydata().T, [line.samples.x[:, 0], line.samples.y]
    )
    x, y = drawn(curve, "fit").get_data()
    assert y == pytest.approx(line(x))
    assert_band(drawn(curve, "estimated 95% interval"), line.prediction_interval)
    assert np.array_equal(residuals.lines[1].get_ydata(), line.residuals)
    assert dict(spectrum.lines[0].get_xydata())[1] == pytest.approx(1, abs=0.02)


def test_only_a_certificate_is_called_guaranteed(line):
    certificate = line.certify(slope=0.03, noise=0.05)
    certified = replace(line, certificate=certificate)
    for figure in certified.plot(), line.plot(certificate=certificate):
        assert labels(figure)[2] == "guaranteed band for slope=0.03, noise=0.05"
        assert_band(drawn(figure.axes[0], "guaranteed"), certificate.band)
    assert labels(certified.plot(level=0.5))[2] == "estimated 50% interval"
    assert labels(replace(line, inference=None).plot()) == ["samples", "fit"]


def test_held_out_samples_are_those_that_the_fit_has_not_seen(line):
    more = mt.Samples(np.r_[line.samples.x[:, 0], 370], np.r_[line.samples.y, 2], 360)
    assert drawn(line.plot(against=more).axes[0], "held out").get_xydata().tolist() == [[10, 2]]


def test_two_inputs_give_maps_the_right_way_round():
    data = sampled([360, "-180:180"], names=["a", "b"])
    fit = mt.fit(data.take(slice(None), data.x[:, 1] / 180), "exact")
    figure = fit.plot(certificate=fit.certify(slope=0.01, noise=0), panels="fit")
    surface, bound = figure.axes[:2]
    assert (surface.get_xlabel(), surface.get_ylabel()) == ("a", "b")
    assert bound.get_title("left") == "guaranteed error bound"
    lines = surface.collections[1]
    middle = len(lines.levels) // 2
    assert fit(lines.get_paths()[middle].vertices) == pytest.approx(lines.levels[middle], abs=0.01)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_more_inputs_give_slices_and_at_chooses_one():
    fit = mt.fit(sampled([360] * 5, 40), "exact", degree=2)
    assert [axes.get_xlabel() for axes in fit.plot(panels="fit").axes] == list(
        fit.samples.domain.names
    )
    [axes] = fit.plot(at={"x1": 1, "x2": 2, 3: 4, 4: 5}, panels="fit").axes
    x, y = drawn(axes, "fit").get_data()
    assert y == pytest.approx(fit([[1, 2, each, 4, 5] for each in x]))


def test_a_deep_model_has_no_spectrum_but_a_network(tmp_path):
    fit = mt.fit(sampled([360, 360], 40), "deep", graph={"u": ["x1"], "out": ["u", "x2"]})
    assert "amplitude" not in [axes.get_ylabel() for axes in fit.plot().axes]
    figure = fit.plot(tmp_path / "graph.svg", panels=["network"])
    assert len(figure.axes) == len(fit.model.plot(None, fit.samples).axes)
    assert (tmp_path / "graph.svg").exists()


def test_a_crowd_is_thinned_and_says_so_but_keeps_its_worst_row(line, monkeypatch):
    monkeypatch.setattr(scene, "MOST_DOTS", 50)
    data = sampled([360], 3000)
    figure = replace(
        line, samples=data.take(slice(None), np.r_[9, data.y[1:]]), inference=None
    ).plot()
    assert labels(figure)[0].endswith("of 3,000 samples")
    assert figure.axes[0].lines[0].get_ydata().max() == 9


@pytest.mark.parametrize("period", [[360], [360, 360]])
def test_constant_data_can_be_drawn(period, tmp_path):
    mt.fit(mt.Samples(sampled(period, 3).x, [2, 2, 2], period)).plot(tmp_path / "flat.png")
    assert (tmp_path / "flat.png").read_bytes().startswith(b"\x89PNG")


def test_names_stay_text(tmp_path):
    fit = mt.fit(sampled([360], names=["$\\oops{$ <b>\x1b"], y_name="_$x^2$"), "exact")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        fit.plot(tmp_path / "names.svg", panels="fit")
    texts = list(ElementTree.parse(tmp_path / "names.svg").getroot().itertext())
    assert {"$\\oops{$ <b> ", "_$x^2$", "_$x^2$: exact fit to 30 samples"} <= set(texts)


def test_a_failed_write_leaves_the_old_file(line, tmp_path, monkeypatch):
    path = tmp_path / "fit.PDF"
    line.plot(path, panels="fit")
    before = path.read_bytes()

    def fail(self, file, **options):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(style.Picture, "savefig", fail)
    with pytest.raises(KeyboardInterrupt):
        line.plot(path)
    assert before.startswith(b"%PDF") and path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "options",
    [
        {"path": "fit.gif"},
        {"path": "no/such/folder/fit.png"},
        {"panels": ["fit", "pie"]},
        {"panels": "spectrum", "level": 0.9},
        {"panels": "network"},
        {"level": 95},
        {"at": {"x": 1}},
        {"at": 3},
        {"against": [1, 2]},
        {"certificate": "yes"},
    ],
)
def test_bad_options_are_refused(line, options):
    with pytest.raises(mt.InputError):
        line.plot(**options)


def test_drawing_a_saved_fit_needs_neither_pyplot_nor_cvxpy(line, tmp_path, pytestconfig):
    line.save(tmp_path / "model.json")
    code = (
        "import sys, mintorus; mintorus.load(sys.argv[1]).plot(panels='fit');"
        "assert not {'matplotlib.pyplot', 'cvxpy'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", code, tmp_path / "model.json"]
    subprocess.run(command, cwd=pytestconfig.rootpath, check=True)


@pytest.mark.parametrize("count", [1, 2])
def test_too_few_samples_for_an_interval_are_drawn_without_one(count):
    fit = mt.fit(mt.Samples([10, 100][:count], [1, 2][:count], period=360))
    assert fit.plot().axes
    assert fit.suggest(2).shape == (2,)
    with pytest.raises(mt.InputError, match="at least 3"):
        fit.plot(level=0.9)
