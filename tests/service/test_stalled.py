"""Clients that stop reading an answer, or stop sending a body, hold up nobody else."""

import http.client
import socket
import sqlite3
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

EXPORT = "/v1/datasets/large/observations"
LONG_IDS = [letter * 190 for letter in "abcd"]  # an answer of many bytes that takes little work


@pytest.fixture
def start(own_server, sales):
    """Starts a server whose export is far larger than a socket's buffers, and gives the API and that export."""

    def with_settings(**settings):
        own_server.environment |= {f"TEMPOCAST_{name.upper()}": str(value) for name, value in settings.items()}
        api = own_server.start(workers=0)
        api.upload("large", sales(ids=LONG_IDS, days=20_000))
        return api, api.get(EXPORT).content

    yield with_settings
    assert "Traceback" not in own_server.log.read_text()


@pytest.fixture
def connect(own_server):
    """Opens a connection that reads only when it is told to."""
    with ExitStack() as stack:

        def opened():
            url = own_server.api.base_url
            connection = stack.enter_context(closing(http.client.HTTPConnection(url.host, url.port)))
            connection.sock = socket.socket()
            connection.sock.settimeout(120)
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
            connection.sock.connect((url.host, url.port))
            return connection

        yield opened


def stall(connect, count):
    """Asks for exports all at once, and reads only their headers."""
    connections = [connect() for _ in range(count)]
    for connection in connections:
        connection.request("GET", EXPORT)
    return [connection.getresponse() for connection in connections]


def has_snapshots(server):
    database = server.context().database
    if database.embedded:
        with closing(sqlite3.connect(database.engine.url.database, timeout=0)) as connection:
            return bool(connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
    others = "datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'"
    with database.read() as connection:
        found = connection.exec_driver_sql(f"SELECT count(xact_start) FROM pg_stat_activity WHERE {others}").scalar()
    database.engine.dispose()
    return bool(found)


def temporary_bytes(server):
    """Of the files that the API has open in its temporary folder, most of which have no name."""
    total = 0
    for file in Path(f"/proc/{server.processes[0].pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if int(file.name) > 2 and file.readlink().parent == Path(tempfile.gettempdir()):
                total += file.stat().st_size
    return total


def test_stalled_exports_hold_no_snapshot_and_still_arrive_as_one(own_server, start, connect, eventually):
    api, whole = start()
    responses = stall(connect, 24)  # more than there are connections
    api.append("large", [{"unique_id": LONG_IDS[-1], "ds": "2024-01-01", "y": -1}])
    eventually(lambda: not has_snapshots(own_server), 30)
    assert {response.status for response in responses} == {200}
    assert temporary_bytes(own_server) > len(whole)
    assert api.get(EXPORT).content != whole
    assert all(response.read() == whole for response in responses)
    eventually(lambda: temporary_bytes(own_server) == 0)


def test_stalled_exports_keep_within_their_disk_space(own_server, start, connect, eventually):
    api, whole = start(spool_bytes=2_000_000)  # so the whole export went at the pace of its reader
    responses = stall(connect, 8)
    assert temporary_bytes(own_server) <= 2_000_000
    assert {response.status for response in responses} == {200, 503}
    assert api.ok("GET", "/v1/datasets")["total"] == 1
    api.append("large", [{"unique_id": LONG_IDS[-1], "ds": "2024-01-01", "y": -1}])
    eventually(lambda: not has_snapshots(own_server), 30)
    for response in responses:
        if response.status == 200:
            with pytest.raises(http.client.IncompleteRead):  # never a part that looks whole
                response.read()
        else:
            assert response.headers["retry-after"]
            assert b"TEMPOCAST_SPOOL_BYTES" in response.read()
    assert whole.count(b"unique_id") == len(api.rows("large")) == 4 * 20_008


def send_part(connect, size):
    connection = connect()
    connection.putrequest("PUT", "/v1/datasets/partial")
    connection.putheader("content-length", str(2 * size))
    connection.endheaders(b"y" * size)
    return connection


def test_a_stalled_client_is_dropped_with_its_file(own_server, start, connect, eventually):
    api, _ = start(stall_seconds=2)
    (download,), upload = stall(connect, 1), send_part(connect, 3_000_000)
    eventually(lambda: temporary_bytes(own_server) > 0, 30)
    assert upload.getresponse().status == 408
    eventually(lambda: temporary_bytes(own_server) == 0, 30)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        download.read()
    api.refused(404, "GET", "/v1/datasets/partial")


def test_stalled_uploads_keep_within_their_disk_space(own_server, start, connect, sales, eventually):
    api, _ = start(spool_bytes=2_000_000)  # an upload that comes alone may be larger, as this one was
    upload, large = send_part(connect, 5_000_000), sales(ids=LONG_IDS, days=3000).to_csv(index=False)
    eventually(lambda: temporary_bytes(own_server) > 3_000_000, 30)
    assert "TEMPOCAST_SPOOL_BYTES" in api.refused(503, "PUT", "/v1/datasets/other", content=large)["detail"]
    api.upload("small", sales())
    upload.close()
    eventually(lambda: api.put("/v1/datasets/other", content=large).is_success, 30)
