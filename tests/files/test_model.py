import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mintorus as mt
from mintorus.results import storage

POINTS = np.array([[0.25, 10.0], [19000.7, 85.0]])

# These files stand for those that users have saved. Never write them again to make a test pass.
VERSION_1 = Path(__file__).with_name("version_1")
SAVED_VALUES = json.loads((VERSION_1 / "values.json").read_text())


@pytest.fixture(scope="module")
def fit():
    x = np.random.default_rng(0).uniform(0, [1, 90], (12, 2))
    samples = mt.Samples(x, np.sin(x.sum(1)), ["1d", "0:90"], names=["time", "θ"], y_name="E\n")
    return mt.fit(samples, "regularized", degree=[3, 4])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.json"


def record_of(fit, path):
    fit.save(path)
    return json.loads(path.read_text())


def write_with_checksum(record, path):
    body = {key: value for key, value in record.items() if key != "sha256"}
    path.write_text(
        json.dumps(body | {"sha256": sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()})
    )


@pytest.mark.parametrize("name", SAVED_VALUES)
def test_a_version_1_file_still_predicts_the_same(name):
    saved, loaded = SAVED_VALUES[name], mt.load(VERSION_1 / f"{name}.json")
    np.testing.assert_allclose(loaded(saved["x"]), saved["values"], rtol=1e-11)
    assert loaded.estimator in str(loaded)


@pytest.mark.parametrize("name", ["mirrored", "jump", "interval", "warped", "uneven", "edge"])
def test_a_version_2_file_keeps_its_values_and_error_bars(name):
    folder = VERSION_1.with_name("version_2")
    saved = json.loads((folder / "estimates.json").read_text())[name]
    found = mt.load(folder / f"{name}.json").estimate(mt.Values(saved["x"]))
    np.testing.assert_allclose(found.value, saved["values"], rtol=1e-11)
    np.testing.assert_allclose(found.standard_error, saved["standard_errors"], rtol=0.3)


def test_a_version_1_file_still_has_its_intervals_and_observations():
    smooth = mt.load(VERSION_1 / "smooth.json")
    low, high = smooth.prediction_interval(smooth.samples.x)
    assert np.mean((low < smooth.samples.y) & (smooth.samples.y < high)) > 0.8
    assert np.median(high - low) < 0.5  # The noise is 0.02, and the values span about 4.
    assert len(mt.load(VERSION_1 / "derivatives.json").samples.observations[0]) == 18


@pytest.mark.parametrize("most_listed", [1, 100])
def test_a_fit_comes_back_as_it_was(fit, path, monkeypatch, most_listed):
    monkeypatch.setattr(storage, "MOST_LISTED_VALUES", most_listed)
    fit.save(path)
    loaded = mt.load(path)
    assert loaded.samples.domain == fit.samples.domain
    assert (loaded.degree, loaded.objective, loaded.notes) == (fit.degree, fit.objective, fit.notes)
    np.testing.assert_array_equal(loaded.samples.x, fit.samples.x)
    np.testing.assert_allclose(loaded(POINTS), fit(POINTS), rtol=0, atol=1e-14)


def test_new_line_ends_indents_and_key_order_are_no_edit(fit, path):
    path.write_bytes(
        json.dumps(record_of(fit, path), indent=4, sort_keys=True).replace("\n", "\r\n").encode()
    )
    assert mt.load(path).objective == fit.objective


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "cut short"),
        (lambda text: text.replace('"period": 1.0', '"period": 2.0'), "edited"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "Upgrade"),
        (lambda text: "[" * 100_000, "not a model file"),
        (lambda text: "[]", "not a model file"),
    ],
)
def test_a_changed_file_is_refused(fit, path, change, message):
    fit.save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(mt.InputError, match=message):
        mt.load(path)


def test_a_file_that_claims_a_huge_degree_is_refused(fit, path):
    record = record_of(fit, path)
    record["model"]["frequencies"][0] = [10**9, 1]
    write_with_checksum(record, path)
    with pytest.raises(mt.LimitError):
        mt.load(path)


JUNK = st.sampled_from([None, True, -1, 0, 1e300, 10**400, "x", [], {}, [[1]], float("nan")])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.data())
def test_any_edit_gives_a_fit_or_our_own_error(path, data):
    name = data.draw(st.sampled_from(list(SAVED_VALUES)))
    holder = record = json.loads((VERSION_1 / f"{name}.json").read_text())
    while True:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        key = data.draw(st.sampled_from(keys))
        if not isinstance(holder[key], dict | list) or not holder[key] or data.draw(st.booleans()):
            break
        holder = holder[key]
    holder[key] = data.draw(JUNK)
    write_with_checksum(record, path)
    try:
        loaded = mt.load(path)
    except mt.MintorusError:
        return
    assert loaded.estimator in str(loaded)
