"""Seeded, made-up datasets for a frozen release, and the settings of the models that are trained on them."""

import numpy as np
import pandas as pd

APPENDS = 4  # the last periods of each dataset arrive one at a time; the very last is left to the test
SMALL = {"channels": 4, "head_width": 8, "quality": "fast"}
SHOP = {
    "dataset": "shop",
    "horizon": 7,
    "known": ["price", "display"],
    "defaults": {"price": "last", "display": "shelf"},
    "holidays": "US-CA",
    "events": {"fair": ["2022-09-10", "2023-09-09/2023-09-10", "2024-07-05"]},
    "exclude": ["2023-02-01/2023-02-10", "closed"],
}
# A name that comes again is a further version of that model.
MODELS = [
    ("shop", SHOP | {"quality": "standard"}),
    ("shop", SHOP | {"architecture": "lstm"}),
    ("shop", SHOP | {"architecture": "hybrid", "defaults": {"price": 9.5, "display": "window"}, "seed": 1}),
    ("power", {"dataset": "power", "horizon": 6, "architecture": "gru", "known": ["degrees"], "holidays": "DE"}),
    ("power", {"dataset": "power", "horizon": 8, "kernel_size": 3, "levels": 2, "floor": 30, "cap": 62}),
    ("balance", {"dataset": "balance", "horizon": 3, "architecture": "lstm-tcn", "floor": "none"}),
    ("balance", {"dataset": "balance", "horizon": 3, "quality": "best", "levels": 2}),
    ("rates", {"dataset": "rates", "horizon": 5, "architecture": "rnn", "seasons": []}),
    ("orders", {"dataset": "orders", "horizon": 2, "state_budget": "2KB"}),
]
UPLOAD_OPTIONS = {
    "power": {"timezone": "Europe/Berlin"},
    "orders": {"id": "store,item", "target": "units", "freq": "W-MON", "aggregate": "sum"},
}


def wave(steps, period):
    return np.sin(2 * np.pi * np.arange(steps) / period)


def table(unique_id, times, y, **covariates):
    return pd.DataFrame({"unique_id": unique_id, "ds": times, "y": np.round(y, 1)} | covariates)


def shop(random):
    """Daily, up to the eve of a holiday: over two years with a yearly wave, and two short and awkward series."""
    frames = []
    for unique_id, days in (("tea", 760), ("café", 90), ("007", 40)):
        price = random.choice([10, 10, 10, 8.5], days)
        display = random.choice(["shelf", "shelf", "window", "door"], days)
        y = 60 + 9 * wave(days, 7) + 20 * wave(days, 365.25) + 8 * (10 - price) + 7 * (display == "window")
        y = y + random.normal(0, 2, days)
        y[random.random(days) < 0.04] = np.nan
        if unique_id == "café":
            y[60] = 9000  # an outlier
            y[70:75] = np.nan
        if unique_id == "007":
            y = np.where(random.random(days) < 0.6, 0, y / 10)
        y[-APPENDS - 1 :] = np.nan_to_num(y[-APPENDS - 1 :], nan=60)
        others = {"visitors": random.poisson(30, days), "closed": (np.arange(days) == days - 20).astype(int)}
        times = pd.date_range(end="2024-07-02", periods=days)
        frames.append(table(unique_id, times, y, price=price, display=display, **others))
    return pd.concat(frames)


def power(random):
    """Hourly, with a daily and a weekly season. The clocks go forward within the horizon."""
    times = pd.date_range(end="2024-03-31 08:00", periods=400, tz="Europe/Berlin")
    degrees = np.round(8 + 5 * wave(400, 24) + random.normal(0, 2, 400), 1)
    y = 55 + 14 * wave(400, 24) + 6 * wave(400, 168) - degrees + random.normal(0, 1, 400)
    return table("grid", times, np.where(np.arange(400) < 391, y, np.nan), degrees=degrees)


def balance(random):
    """Month ends: negative values, a jump in level, an outlier among the first values, and a very short series."""
    times = pd.date_range(end="2024-06-30", periods=60, freq="ME")
    trade = np.linspace(-20, 15, 60) + 8 * wave(60, 12) + random.normal(0, 1.5, 60)
    jump = np.where(np.arange(60) < 35, 2, 90) + random.normal(0, 0.3, 60)
    typo = np.where(np.arange(60) == 2, 50_000, 30 + 4 * wave(60, 12) + random.normal(0, 1, 60))
    new = table("new", times[-7:], 12 + random.normal(0, 1, 7))
    return pd.concat([table("trade", times, trade), table("jump", times, jump), table("typo", times, typo), new])


def rates(random):
    """Business days."""
    return table("yield", pd.bdate_range(end="2024-06-27", periods=80), 40 + random.normal(0, 1, 80).cumsum())


def orders(random):
    """Order lines, to be summed by week for each store and item."""
    days = pd.date_range("2024-01-01", "2024-06-30")
    lines = pd.MultiIndex.from_product([days, ["north", "south"], ["mug", "pot"]], names=["ds", "store", "item"])
    return lines.to_frame(index=False).assign(units=random.poisson(4, len(lines)))


def datasets():
    """By name: the CSV of the first upload, then that of each append."""
    random, files = np.random.default_rng(0), {}
    for make in (shop, power, balance, rates, orders):
        frame = make(random)
        periods = frame.ds.dt.to_period("W") if make is orders else frame.ds
        has_value = frame["units" if make is orders else "y"].notna()
        late = sorted(periods[has_value].unique())[-APPENDS:]
        parts = [frame[~periods.isin(late)], *(frame[periods == period] for period in late)]
        if make is power:  # the temperatures are known ahead
            parts[0] = frame.assign(y=frame.y.mask(periods.isin(late)))
        files[make.__name__] = [part.to_csv(index=False) for part in parts]
    return files
