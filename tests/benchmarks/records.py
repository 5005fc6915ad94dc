"""Long records: the default fit beside UTide, hatyan and Prophet, and its growth with the rows.

    python -m tests.benchmarks.records [FOLDER]

FOLDER holds the three real records that docs/accuracy.md names. Without it, only simulated records
are run. A peer that is not installed is left out.
"""

import logging
import sys
import tracemalloc
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import mintorus as mt
from tests.benchmarks.common import print_header, print_row, timed

TRAINED = 0.7
TIDES = [12.4206012, 12, 12.6583482, 23.9344696, 8765.8128]
# The days before, in and after the part that is held out, and the periods.
STRETCHES = {
    "15 days": (15, 15, 0, TIDES[:4]),
    "30 days": (30, 30, 0, TIDES[:4]),
    "256 days": (256, 110, 0, TIDES),
    "a week's gap in 37 days": (15, 7, 15, TIDES[:4]),
    "15 days without N2": (15, 15, 0, TIDES[:2] + TIDES[3:4]),
    "30 days without N2": (30, 30, 0, TIDES[:2] + TIDES[3:4]),
}
LATITUDE = 51.44


def share_inside(band, values):
    return np.mean((band[0] <= values) & (values <= band[1]))


def ours(period):
    def train(dates, t, y, covariates):
        fit = mt.fit(mt.Samples(t, y, period=period, covariates=covariates))
        train.fit = fit
        return lambda dates, t, more: (fit(t, more), fit.prediction_interval(t, covariates=more))

    return train


def utide(dates, t, y, covariates):
    import utide

    # With its default trend it does worse on these records.
    found = utide.solve(dates, y, lat=LATITUDE, trend=False, verbose=False)
    return lambda dates, t, more: (utide.reconstruct(dates, found, verbose=False).h, None)


def hatyan(dates, t, y, covariates):
    import hatyan

    found = hatyan.analysis(pd.DataFrame({"values": y}, index=dates), const_list="year")
    return lambda dates, t, more: (
        hatyan.prediction(found, pd.DatetimeIndex(dates))["values"],
        None,
    )


def prophet(dates, t, y, covariates):
    from prophet import Prophet

    def table(dates, more):
        return pd.DataFrame({"ds": dates} | ({} if more is None else more.to_dict("list")))

    def predict(dates, t, more):
        found = model.predict(table(dates, more))
        return found.yhat, (found.yhat_lower.to_numpy(), found.yhat_upper.to_numpy())

    model = Prophet(interval_width=0.95)
    for name in () if covariates is None else covariates:
        model.add_regressor(name)
    model.fit(table(dates, covariates).assign(y=y))
    return predict


def compare(name, table, period, peers, covariates=None):
    """The first column holds dates, the second the same times as numbers, and the last y."""
    dates, t = pd.to_datetime(table.iloc[:, 0]).to_numpy(), table.iloc[:, 1].to_numpy()
    y, count = table.iloc[:, -1].to_numpy(float), int(TRAINED * len(table))
    seen, unseen = (covariates and table[covariates][s] for s in (slice(count), slice(count, None)))
    methods = {"mintorus": ours(period)} | {p.__name__: p for p in peers if find_spec(p.__name__)}
    times = []
    for label, train in methods.items():
        if label != "mintorus":
            __import__(label)  # no one is timed on imports
        seconds, predict = timed(lambda f=train: f(dates[:count], t[:count], y[:count], seen))
        values, band = predict(dates[count:], t[count:], unseen)
        error = np.sqrt(np.mean((np.asarray(values) - y[count:]) ** 2))
        inside = band and f"{share_inside(band, y[count:]):.1%}"
        times.append(seconds)
        ratio = f"{times[0] / seconds:.2f}" if times[1:] else ""
        print_row(name, label, f"{error:.4g}", inside or "", f"{seconds:.2f} s", ratio)
    return methods["mintorus"].fit


def real_records(folder):
    tide = pd.read_csv(folder / "vlissingen_2009_2012.csv.gz")
    demand = pd.read_csv(folder / "vic_elec.csv.gz")
    print_header("record", "method", "RMSE", "inside 95%", "time to fit", "our time over it")
    fit = compare("Vlissingen", tide, TIDES, [utide, hatyan])
    for year in range(4):
        compare(f"{2009 + year} alone", tide[8766 * year :][:8766], TIDES, [utide])
    compare("Victoria", demand, [24, 168, 8766], [prophet])
    compare("with covariates", demand, [24, 168, 8766], [prophet], ["temperature_c", "holiday"])
    compare("Mauna Loa", pd.read_csv(folder / "mauna_loa_co2.csv"), 365.25, [prophet])

    t, y = tide.hours.to_numpy(), tide.level_cm.to_numpy(float)
    for name, (before, held, after, periods) in STRETCHES.items():
        results, hours = [], np.arange(24 * (before + held + after))
        unseen = (24 * before <= hours) & (hours < 24 * (before + held))
        for start in np.linspace(17532, len(t) - len(hours), 12).astype(int):
            times, levels = t[start + hours], y[start + hours]
            part = mt.fit(mt.Samples(times[~unseen], levels[~unseen], period=periods))
            inside = share_inside(part.prediction_interval(times[unseen]), levels[unseen])
            results.append((np.mean((part(times[unseen]) - levels[unseen]) ** 2), inside))
        square, inside = np.mean(results, axis=0)
        print_row(f"{name}, 12 starts", "mintorus", f"{square**0.5:.4g}", f"{inside:.1%}", "", "")

    terms = fit.coefficient_table("amplitude-phase")
    lines = (folder / "vlissingen_official_constituents.txt").read_text().splitlines()
    official = [line.split() for line in lines if line.startswith("COMP")]
    print()
    print_header("constituent", "official (cm)", "fitted")
    for _, _, speed, size, _, name in sorted(official, key=lambda row: -float(row[3]))[:12]:
        term = terms.loc[(360 / terms.period - float(speed)).abs().idxmin()]
        print_row(name, f"{float(size):.1f}", f"{term.amplitude:.1f} +- {term.amplitude_error:.1f}")
    print()


def simulated(rows, period, drifting=True):
    t, shocks = np.arange(rows) / 10, np.random.default_rng(0).normal(size=rows)
    waves = [np.cos(2 * np.pi * t / each + 1) for each in np.atleast_1d(period)]
    noise = lfilter([0.2], [1, -0.9], shocks) + 2 * (t / t[-1]) ** 2 if drifting else 0.3 * shocks
    return mt.Samples(
        t, np.exp(waves[0]) * (1 + 0.3 * waves[-1]) + sum(waves) + noise, period=period
    )


def coverage(rows=300, runs=50):
    """On seeds that played no part in choosing any constant."""
    t = np.arange(int(rows / TRAINED), dtype=float)
    season, seen, unseen = np.exp(np.sin(2 * np.pi * t / 24)), slice(rows), slice(rows, None)
    kinds = {
        "independent noise": (0, lambda shocks: 0 * t),
        "lag-one correlation 0.7": (0.7, lambda shocks: 0 * t),
        "that, and a straight trend": (0.7, lambda shocks: 2 * t / rows),
        "a random walk": (0, lambda shocks: np.cumsum(shocks) / rows**0.5),
        "a random walk of the slope": (0, lambda shocks: 10 * shocks.cumsum().cumsum() / rows**1.5),
    }
    print_header("simulated", "function inside 95%", "forecasts inside 95%", "trend found")
    for name, (correlation, drift) in kinds.items():
        shares = []
        for rng in map(np.random.default_rng, range(1000, 1000 + runs)):
            f = season + drift(rng.normal(size=len(t)))
            gain = 0.2 * np.sqrt(1 - correlation**2)
            y = f + lfilter([gain], [1, -correlation], rng.normal(size=len(t)))
            fit = mt.fit(mt.Samples(t[seen], y[seen], period=24))
            bands = fit.confidence_interval(t[seen]), fit.prediction_interval(t[unseen])
            shares.append([*map(share_inside, bands, (f[seen], y[unseen])), bool(fit.trend)])
        print_row(name, *(f"{share:.0%}" for share in np.mean(shares, axis=0)))
    print()


def growth():
    print_header("rows", "periods", "time to fit", "peak memory")
    for rows in 10**4, 10**5, 10**6:
        for period in [24], [24, 168, 877]:
            data = simulated(rows, period)
            seconds, _ = timed(lambda data=data: mt.fit(data))
            tracemalloc.start()
            mt.fit(data)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print_row(f"{rows:,}", len(period), f"{seconds:.2f} s", f"{peak / 1e6:,.0f} MB")
    print()


def cost_of_the_check():
    print_header("rows with no drift", "as a record", "folded, so unchecked")
    for rows in 10**3, 10**4, 10**5:
        data = simulated(rows, 24, drifting=False)
        both = data, mt.Samples(data.x % 24, data.y, period=24)
        print_row(f"{rows:,}", *(f"{timed(lambda d=d: mt.fit(d), 3)[0]:.2f} s" for d in both))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    mt.fit(simulated(2000, [24, 37]))
    if sys.argv[1:]:
        real_records(Path(sys.argv[1]))
    coverage()
    growth()
    cost_of_the_check()
