"""HTTP requests to a server, with its errors raised as exceptions, and retries where they are safe."""

import os
import re
import time
from collections.abc import Iterator
from datetime import date
from itertools import count
from typing import IO, Any
from urllib.parse import parse_qs

import httpx
import numpy as np
from pydantic_core import from_json, to_json
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn

Document = dict[str, Any]

DEFAULT_URL = "http://127.0.0.1:8000"
LONGEST_PAUSE = 10  # seconds between attempts
RETRIES_WHILE_WAITING = 10  # about a minute: a job outlives a restart of the server, and so should its watcher
FIRST_PAGE, PAGE = 100, 1000  # a list's default and largest length
_UNSENT = httpx.ConnectError, httpx.ConnectTimeout
_BROKEN = httpx.NetworkError, httpx.RemoteProtocolError
_LISTS = "known", "exclude", "covariates", "architectures", "sizes", "series"
_ALIASES = {"start": "from", "end": "to"}  # `from` cannot be a keyword argument


class TempocastError(Exception):
    """`status` is the HTTP status, if there was one, and `facts` is the problem document or the failed job."""

    def __init__(self, message: str, status: int | None = None, facts: Document | None = None) -> None:
        super().__init__(message)
        self.status, self.facts = status, facts or {}


def route(*parts: object) -> str:
    """The path of a route. It refuses a name with a slash or a question mark, which would reach another route."""
    for part in parts:
        if not re.fullmatch(r"\w[\w.-]*", str(part)):
            raise TempocastError(f"{str(part)[:100]!r} is not a name. Names hold letters, digits, _ . and -")
    return "/".join(["/v1", *map(str, parts)])


def given(options: Document) -> Document:
    return {_ALIASES.get(name, name): value for name, value in options.items() if value is not None}


def fields(body: Document) -> Document:
    """A request's body without its Nones, and with a single string wrapped where a list is expected."""
    if body.get("holidays", "") is None:  # it means none, as in a model's settings; left out, it would be auto
        body = body | {"holidays": "none"}
    return {name: [each] if name in _LISTS and isinstance(each, str) else each for name, each in given(body).items()}


class Connection:
    def __init__(self, url: str | None, key: str | None, *, timeout: float, retries: int, progress: bool) -> None:
        url, key = url or os.environ.get("TEMPOCAST_URL") or DEFAULT_URL, key or os.environ.get("TEMPOCAST_KEY")
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise TempocastError(f"{url!r} is not a server's address: {error}") from None
        self._retries, self._progress = retries, progress
        self.http = httpx.Client(
            base_url=address,
            headers={b"Authorization": b"Bearer " + key.strip().encode()} if key else {},
            timeout=httpx.Timeout(timeout, connect=10),
            trust_env=address.host not in ("localhost", "127.0.0.1", "::1"),  # a proxy has another loopback
        )

    def request(
        self,
        method: str,
        path: str,
        options: Document | None = None,
        body: Document | list[Document] | bytes | IO[bytes] | None = None,
        *,
        idempotent: bool = False,
        retries: int = 0,
    ) -> httpx.Response:
        """An `idempotent` request, as every GET is, is retried even if it may have reached the server."""
        idempotent |= method == "GET"
        path, options = _split(path, options or {})
        query = {name: _texts(name, value) for name, value in options.items()}
        content = to_json(body, fallback=_plain) if isinstance(body, dict | list) else body
        for attempt in count():
            is_last, pause = attempt >= max(self._retries, retries), 2**attempt / 4
            if not isinstance(content, bytes | None):
                content.seek(0)
            try:
                response = self.http.request(method, path, params=query, content=content)
            except httpx.InvalidURL as error:
                raise TempocastError(f"The request cannot be sent ({error}). Name fewer series at once.") from None
            except httpx.TransportError as error:
                if is_last or not isinstance(error, _UNSENT + _BROKEN if idempotent else _UNSENT):
                    raise self._transport_error(error, idempotent) from None
            else:
                if response.is_success:
                    break
                if is_last or response.status_code not in ((429, 502, 503, 504) if idempotent else (429,)):
                    raise _http_error(response)
                asked = response.headers.get("retry-after", "")
                pause = int(asked) if asked.isdecimal() else pause
            time.sleep(min(pause, LONGEST_PAUSE))
        return response

    def document(self, *request: Any, **how: Any) -> Document:
        found: Document = self.request(*request, **how).json()
        return found

    def csv(self, path: str, options: Document, body: Document | None = None) -> httpx.Response:
        """Fetches a table as CSV. The POST routes that return one store nothing, so they are safe to retry."""
        return self.request("POST" if body else "GET", path, options | {"format": "csv"}, body, idempotent=True)

    def csv_pages(self, path: str, options: Document) -> Iterator[bytes]:
        """A table as one CSV file. Of a list, that is every page from `offset` on, or only the first with a `limit`."""
        path, options = _split(path, options)
        first = self.csv(path, options)
        yield first.content
        total = 0 if "limit" in options else int(first.headers.get("tempocast-total", 0))
        for offset in range(int(options.get("offset", 0)) + FIRST_PAGE, total, PAGE):
            yield self.csv(path, options | {"offset": offset, "limit": PAGE}).content.partition(b"\n")[2]

    def forecast(self, path: str, options: Document, body: Document | None) -> tuple[httpx.Response, Document]:
        """A forecast as CSV, and its `shortened` and `skipped` series. Those take a second request, for the JSON."""
        table = self.csv(path, options, body)
        if table.headers["tempocast-skipped"] == table.headers["tempocast-shortened"] == "0":
            return table, {"shortened": [], "skipped": []}
        narrow = options if path.endswith("/totals") else options | {"quantiles": 0.5}
        document = self.request(table.request.method, path, narrow, body, idempotent=True).content
        return table, from_json(b"{" + document[document.rindex(b'"shortened":') :])

    def items(self, path: str, options: Document) -> list[Document]:
        """Every page of a list from `offset` on, or only the first if the options hold a `limit`."""
        path, options = _split(path, options)
        page = self.document("GET", path, {"limit": PAGE} | options)
        items: list[Document] = page["items"]
        while "limit" not in options and (offset := page["offset"] + page["limit"]) < page["total"]:
            page = self.document("GET", path, options | {"limit": PAGE, "offset": offset})
            items += page["items"]
        return items

    def wait_for(self, kind: str, job: Document, title: str) -> Document:
        """Polls a job, backtest or comparison to its end, and raises unless it succeeded. Ctrl-C leaves it running."""
        columns = SpinnerColumn(), *Progress.get_default_columns(), TextColumn("{task.fields[note]}")
        with Progress(*columns, console=Console(stderr=True), disable=not self._progress, redirect_stdout=False) as bar:
            task = bar.add_task(title, total=1, note="")
            while job["status"] in ("queued", "running"):
                note = f"waiting for {job['waiting_for']}" if job["waiting_for"] else ""
                bar.update(task, completed=job["progress"], note=note)
                job = self.document("GET", route(kind, job["id"]), {"wait": 0.5}, retries=RETRIES_WHILE_WAITING)
            bar.update(task, completed=job["progress"], note="")
        if job["status"] != "succeeded":
            ending = "failed" if job["status"] == "failed" else "was cancelled"
            raise TempocastError(f"{title} {ending}" + (f": {job['error']}" if job["error"] else "."), facts=job)
        return job

    def backtest(self, model: str, windows: int | None, step: int | None) -> Document:
        """Starts a backtest, and returns it once it has succeeded."""
        body = {"windows": windows, "step": step}
        return self.wait_for_backtest(self.document("POST", route("models", model, "backtests"), body=body))

    def wait_for_backtest(self, job: Document) -> Document:
        return self.wait_for("backtests", job, f"Backtest {job['id']} of {job['model']}")

    def _transport_error(self, error: httpx.TransportError, idempotent: bool) -> TempocastError:
        server = self.http.base_url.copy_with(userinfo=b"")
        if isinstance(error, _UNSENT):
            remedy = "Start a server with `tempocast serve`, or set TEMPOCAST_URL to the address of one."
        else:
            remedy = "It is safe to try again." if idempotent else "It may have taken effect, so it was not repeated."
        return TempocastError(f"No answer from {server} ({str(error) or type(error).__name__}). {remedy}")


def _split(path: str, options: Document) -> tuple[str, Document]:
    """Moves a path's query string into the options, which win. httpx would replace the one by the other."""
    path, _, text = path.partition("?")
    written = {
        name: each if len(each) > 1 else each[0] for name, each in parse_qs(text, keep_blank_values=True).items()
    }
    return path, written | given(options)


def _http_error(response: httpx.Response) -> TempocastError:
    if response.headers.get("content-type") == "application/problem+json":
        return TempocastError(response.json()["detail"], response.status_code, response.json())
    message = f"{response.url.host} answered {response.status_code} {response.reason_phrase}. {response.text[:200]}"
    return TempocastError(message.strip(), response.status_code)


def _plain(value: Any) -> object:
    """Numbers and arrays of NumPy and pandas."""
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _texts(name: str, value: Any) -> list[str]:
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if not values:  # it would vanish from the URL, and so mean all
        raise TempocastError(f"`{name}` is empty. Leave it out to take the default.")
    texts = [each.isoformat() if isinstance(each, date) else str(each) for each in values]
    return texts if name in ("series", "by") else [",".join(texts)]
