"""How long the web page takes to open on a model of 30,000 series, until its chart is drawn.

The peer is a page that only loads plotly and draws one line, which is the least that charts by that library would cost.
"""

import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, Page, sync_playwright
from plotly import graph_objects
from server import serve, train
from timing import Timer, Work

SERIES, DAYS = 30_000, 40
TIMER = Timer(repeats=5, warm_up=0, statistic=statistics.median)


def rows() -> str:
    ids = np.repeat([f"sku-{number}" for number in range(SERIES)], DAYS)
    days = np.tile(pd.date_range("2025-01-01", periods=DAYS).strftime("%Y-%m-%d"), SERIES)
    sales = np.random.default_rng(0).poisson(20, SERIES * DAYS)
    return pd.DataFrame({"unique_id": ids, "ds": days, "y": sales}).to_csv(index=False)


def seconds(browser: Browser, steps: Callable[[Page], object], before: Callable[[Page], object] | None = None) -> float:
    """Each run has a new page with an empty cache."""

    @contextmanager
    def in_new_page() -> Iterator[Work]:
        with browser.new_context() as context:
            page = context.new_page()
            if before:
                before(page)
            yield lambda: steps(page)

    return TIMER.seconds(in_new_page)


def drawn(page: Page, selector: str) -> None:
    """Looks on every frame, where a locator would look ever more rarely."""
    page.evaluate(
        "async (selector) => { while (!document.querySelector(selector)) await new Promise(requestAnimationFrame) }",
        selector,
    )


def opening(url: str, selector: str) -> Callable[[Page], None]:
    def steps(page: Page) -> None:
        page.goto(url, wait_until="commit")
        drawn(page, selector)

    return steps


def search(page: Page) -> None:
    page.get_by_label("Search series").fill(f"sku-{SERIES - 1}")
    drawn(page, f"li:only-child [value=sku-{SERIES - 1}]")


def main() -> None:
    with serve() as (client, _), sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        client.put("/v1/datasets/many", content=rows())
        train(client, "many", horizon=7, quality="fast")
        peer = Path(folder, "plotly.html")
        graph_objects.Figure().add_scatter(y=list(range(DAYS))).write_html(peer)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        model = opening(f"{client.base_url}/#/models/many", "path.band")
        times = {
            "plotly alone, from disk": seconds(browser, opening(peer.as_uri(), "path.js-line")),
            "the list of models": seconds(browser, opening(f"{client.base_url}/", "td a")),
            "a model's chart": seconds(browser, model),
        }
        client.post("/v1/models/many/backtests", json={"windows": 1}, params={"wait": 3600})
        times["the same, worst series first"] = seconds(browser, model)
        times["a search, worst first"] = seconds(browser, search, before=model)
    for name, taken in times.items():
        print(f"{name:30} {taken:5.2f} s  {taken / times['plotly alone, from disk']:4.2f} x plotly")


if __name__ == "__main__":
    main()
