"""What HTTP cannot show: the rows that a forecast reads. The use cases run here, on the server's database."""

import pytest

from tempocast.service.forecasting.cache import OVERHEAD_BYTES, Cache
from tempocast.service.forecasting.datasets import upload
from tempocast.service.forecasting.serving import predict
from tempocast.service.store import catalog, chunks, datasets


@pytest.fixture
def rows_read(server, shop, monkeypatch):
    context, spans_read, read = server.context(), [], chunks.read

    def watched(connection, generation_id, spans, **options):
        spans_read.extend(spans)
        return read(connection, generation_id, spans, **options)

    def forecast():
        spans_read.clear()
        predict.get(context, shop, predict.ForecastQuery(series=["long"]), lambda _: False)
        return sum(span.stop - span.start for span in spans_read)

    monkeypatch.setattr(chunks, "read", watched)
    monkeypatch.setattr(predict.forecast_cache, "fresh", lambda *_: ())  # which the worker may have stored meanwhile
    return forecast


def test_an_appended_row_advances_the_state_and_a_correction_replays(api, shop, sales, rows_read):
    horizon, rows = 4, sales(ids=["long"], days=1002)
    api.append(shop, rows.assign(y=rows.y[:1000]))
    assert rows_read() == 1000 + horizon
    api.append(shop, rows[1000:1001])
    assert rows_read() == 1 + horizon
    api.append(shop, rows[1004:1005].assign(promo=2))
    assert rows_read() == horizon
    api.append(shop, rows[10:11].assign(y=1))
    assert rows_read() == 1001 + horizon


def test_an_upload_that_an_append_overtakes_gets_the_later_stamp(server, api, name, sales, monkeypatch):
    context, store = server.context(), upload._store

    def overtaken(*arguments, **options):
        api.append(name, [{"unique_id": "a", "ds": "2024-03-01", "y": 1}])
        store(*arguments, **options)

    api.upload(name, sales())
    monkeypatch.setattr(upload, "_store", overtaken)
    upload.put(context, name, sales(seed=1).to_csv(index=False).encode(), upload.PutOptions())
    with context.database.read() as connection:
        dataset = datasets.get(connection, name)
        assert {entry.revision for entry in catalog.entries(connection, dataset.generation_id)} == {dataset.revision}


def test_a_cache_drops_the_least_recently_used_to_stay_within_its_bytes():
    cache = Cache(3 * (100 + OVERHEAD_BYTES))
    for key in "abca":
        cache.put(key, key, 100)
    cache.get("b")
    cache.put("d", "d", 100)
    cache.put("too large", "", 10_000)
    assert [cache.get(key) for key in ("a", "b", "c", "d", "too large")] == ["a", "b", None, "d", None]
