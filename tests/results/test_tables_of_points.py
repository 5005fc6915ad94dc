"""Tables as pandas reads them: dates that are still text, and side terms among the columns."""

import numpy as np
import pandas as pd
import pytest

import mintorus as mt


def test_iso_text_is_read_as_dates():
    dates = pd.date_range("2024-01-01", periods=60, freq="50min")
    y = np.cos(2 * np.pi * (dates.hour + dates.minute / 60) / 24)
    texts = pd.Series(dates.astype(str), name="time")
    samples = mt.Samples(texts, y, period="1d")
    assert np.array_equal(samples.x, mt.Samples(dates, y, period="1d").x)
    fit = mt.fit(samples)
    assert fit(["2025-06-01", "2025-06-01T14:00+02:00"]) == pytest.approx([1, -1], abs=1e-6)
    assert fit("2025-06-01 06:00") == pytest.approx(0, abs=1e-6)
    with pytest.raises(mt.InputError, match="wrong date"):
        fit("2025-02-30")
    with pytest.raises(mt.InputError, match="needs a unit"):
        mt.Samples(texts, y, period=24)


def test_a_table_of_points_brings_its_own_side_terms():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"angle": rng.uniform(0, 360, 80), "load": rng.normal(size=80)})
    table["way"] = rng.choice(["up", "down"], 80)
    truth = np.cos(np.radians(table.angle)) + 2 * table.load + (table.way == "up")
    y = truth + rng.normal(0, 0.001, 80)
    fit = mt.fit(mt.Samples(table.angle, y, 360, covariates=table[["load"]], offsets=table.way))
    assert fit(table) == pytest.approx(truth.to_numpy(), abs=0.003)
    assert np.mean(fit.prediction_interval(table), axis=0) == pytest.approx(fit(table))
    assert fit(table[["angle"]]) == pytest.approx(fit(table.angle.to_numpy()))
    unloaded = (truth - 2 * table.load).to_numpy()
    assert fit(table, covariates={"load": 0}) == pytest.approx(unloaded, abs=0.003)
