"""Time zones on a system without zone files, or without the old names that browsers still propose."""

from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tempocast.service.ingest.table.column import compact_column

ZONE = "Asia/Calcutta"


def test_a_zone_works_without_the_systems_files(spawned):
    spawned.environment["PYTHONTZPATH"] = ""  # so zoneinfo looks only in the tzdata package
    api = spawned.start(workers=0)
    rows = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=60, freq="h"), "y": range(60)})
    api.upload("text", rows, timezone=ZONE)
    api.ok("PUT", "/v1/datasets/parquet", content=rows.assign(ds=rows.ds.dt.tz_localize(ZONE)).to_parquet())
    for name in ("text", "parquet"):
        assert api.ok("GET", f"/v1/datasets/{name}")["timezone"] == ZONE
        assert api.rows(name)[0]["ds"] == "2024-01-01T00:00:00+05:30"
    api.start_training("text")
    schedule = api.ok("PUT", "/v1/models/text/schedule", json={"cron": "0 3 * * *", "timezone": ZONE})
    assert datetime.fromisoformat(schedule["next_run"]).utctimetuple()[3:5] == (21, 30)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/St_Johns"])
@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_zoned_times_become_the_text_that_arrow_gives(zone, unit):
    seconds = np.random.default_rng(0).integers(0, 2 * 10**9, 300)
    times = pa.array(seconds, pa.timestamp("s", zone), mask=seconds % 9 == 0).cast(pa.timestamp(unit, zone))
    assert compact_column(times).texts.to_pylist() == times.cast(pa.string()).to_pylist()


@pytest.mark.parametrize(
    ("second", "zone", "text"),
    [(0, "-03:30", "1969-12-31 20:30:00-0330"), (253_402_300_799, "Europe/Berlin", "10000-01-01 00:59:59+0100")],
)
def test_a_fixed_offset_and_the_last_second_of_9999_are_read_too(second, zone, text):
    assert compact_column(pa.array([second], pa.timestamp("s", zone))).texts.to_pylist() == [text]


def test_a_zone_that_does_not_exist_is_an_error_of_the_file():
    with pytest.raises(pa.ArrowInvalid, match="Mars/Olympus"):
        compact_column(pa.array([0], pa.timestamp("s", "Mars/Olympus")))
