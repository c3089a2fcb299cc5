"""Files in the layouts that people download, where they lie beside the repository."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.pipeline import read

EXPORTS = Path(__file__).parents[3] / "shared" / "data" / "exports"
EXPECTED = json.loads((EXPORTS / "expected.json").read_text()) if EXPORTS.exists() else {}


@pytest.mark.parametrize("name", [name for name in EXPECTED if "refusal_names" not in EXPECTED[name]])
def test_a_download_gives_its_series(name):
    expected = EXPECTED[name]
    upload = read(EXPORTS / name, ReadOptions(**expected.get("options", {})), Limits())
    report, calendar = upload.report, upload.schema.calendar
    assert (report.series, report.values) == (expected["series"], expected["count"])
    assert np.nansum(upload.cells[:, 0]) == pytest.approx(expected["sum"], rel=1e-9)
    following = calendar.labels([max(series.origin for _, series, _ in upload) + 1])[0]
    times = [pd.Timestamp(time).isoformat() for time in (report.first, report.last, following)]
    assert times == [pd.Timestamp(expected[key]).isoformat() for key in ("first", "last", "next")]
    assert upload.schema.unfinished is None


@pytest.mark.parametrize("name", [name for name in EXPECTED if "refusal_names" in EXPECTED[name]])
def test_a_faulty_download_is_refused_by_its_fault(name):
    with pytest.raises(IngestError) as refusal:
        read(EXPORTS / name, ReadOptions(), Limits())
    assert [word for word in EXPECTED[name]["refusal_names"] if word not in str(refusal.value)] == []
