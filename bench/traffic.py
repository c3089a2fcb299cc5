"""Uploads, appends, trainings and reads that go on through faults, with a record of what was acknowledged."""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

import httpx
import numpy as np
from cluster import eventually

MODELS = ("first", "second")  # both on the dataset `ledger`
TINY = {
    "dataset": "ledger",
    "horizon": 2,
    "quality": "fast",
    "channels": 4,
    "head_width": 4,
    "levels": 1,
    "seasons": [],
}
PAIR = ("a", "b")  # every append writes both series, so half of one would show
FIRST_HOURS = 40
SHEET = [(f"s{series}", hour) for series in range(20) for hour in range(10)]
PAUSE_SECONDS = 0.15
MOST_STEPS = 100_000


def _time(hour: int) -> str:
    return (datetime(2024, 1, 1) + timedelta(hours=hour)).isoformat()


def _hour(ds: str) -> int:
    return (datetime.fromisoformat(ds) - datetime(2024, 1, 1)) // timedelta(hours=1)


def _ledger_rows(hour: int) -> list[dict[str, Any]]:
    return [{"unique_id": name, "ds": _time(hour), "y": 10 + hour % 7} for name in PAIR]


class Traffic:
    def __init__(self, urls: list[str]) -> None:
        self._clients = [httpx.Client(base_url=url, timeout=60, trust_env=False) for url in urls]
        self.counts: Counter[str] = Counter()
        self.violations: list[str] = []
        self._hours = set(range(FIRST_HOURS))  # acknowledged in `ledger`
        self._edition = 0  # the last acknowledged of `sheet`, all of whose cells hold that number
        self._jobs: dict[int, tuple[str, int | None] | None] = {}  # those accepted, and how each was first seen to end

    def _check(self, holds: object, violation: str) -> None:
        if not holds:
            self.violations.append(violation)

    def _send(self, method: str, path: str, **request: Any) -> Any:
        """To any API process. None if a fault struck, and a write may then have been made or not."""
        try:
            response = random.choice(self._clients).request(method, f"/v1/{path}", **request)
        except httpx.TransportError:
            response = None
        if response is not None and response.is_success:
            return response.json()
        self.counts["requests struck by a fault"] += 1
        if response is not None:
            self._check(response.status_code == 503, f"{method} {path}: {response.text}")
        return None

    def _insist(self, method: str, path: str, **request: Any) -> Any:
        answers = []
        eventually(lambda: answers.append(self._send(method, path, **request)) or answers[-1], f"{method} {path}")
        return answers[-1]

    def job(self, job_id: int) -> dict[str, Any]:
        return self._insist("GET", f"jobs/{job_id}")

    def running(self) -> set[tuple[int, int]]:
        return {(job["id"], job["attempts"]) for job in self._insist("GET", "jobs?status=running")["items"]}

    def wait_until_busy(self) -> None:
        """So that each fault meets writes and a training."""
        appends = self.counts["appends"]
        eventually(lambda: self.counts["appends"] > appends and self.running(), "writes and a training")

    def wait_for_a_version(self) -> None:
        ended = self.counts["jobs ended"]
        eventually(lambda: self.counts["jobs ended"] > ended, "a job to end")

    def _append(self, step: int) -> None:
        hour = FIRST_HOURS + step
        if self._send("POST", "datasets/ledger/observations", json=_ledger_rows(hour)):
            self._hours.add(hour)
            self.counts["appends"] += 1

    def _forecast(self, _: int) -> None:
        last = max(self._hours)
        if answer := self._send("GET", f"models/{random.choice(MODELS)}/forecast"):
            starts = {min(_hour(row["ds"]) for row in answer["forecast"] if row["unique_id"] == name) for name in PAIR}
            self._check(min(starts) > last, f"a forecast starts at hour {min(starts)}, after a write to {last}")
            self._check(len(starts) == 1, f"a forecast shows half of an append: {starts}")
            self.counts["forecasts"] += 1

    def _upload(self, step: int) -> None:
        rows = [{"unique_id": name, "ds": _time(hour), "y": step + 1} for name, hour in SHEET]
        if self._send("PUT", "datasets/sheet", json=rows):
            self._edition = step + 1
            self.counts["uploads"] += 1

    def _export(self, _: int) -> None:
        if (edition := self._edition) and (rows := self._send("GET", "datasets/sheet/observations")):
            editions = {row["y"] for row in rows}
            self._check(len(rows) == len(SHEET) and len(editions) == 1, f"a half-written dataset: {editions}")
            self._check(min(editions) >= edition, f"upload {edition} is lost")
            self.counts["exports"] += 1

    def _train(self, step: int) -> None:
        model = MODELS[step % len(MODELS)]
        if listing := self._send("GET", f"jobs?model={model}&limit=10"):
            for job in listing["items"]:
                self._note(job)
            is_short = sum(not job["finished_at"] for job in listing["items"]) < 2
            if is_short and (job := self._send("POST", f"models/{model}/train")):
                self._note(job)

    def _note(self, job: dict[str, Any]) -> None:
        was, now = self._jobs.get(job["id"]), (job["status"], job["version"]) if job["finished_at"] else None
        self._check(was in (None, now), f"job {job['id']} ended as {was}, and is now {now}")
        self.counts["jobs ended"] += bool(now and not was)
        self._jobs[job["id"]] = now

    @contextmanager
    def flowing(self) -> Iterator[None]:
        self._insist("PUT", "datasets/ledger", json=[row for hour in self._hours for row in _ledger_rows(hour)])
        for job in [self._insist("PUT", f"models/{model}", json=TINY) for model in MODELS]:
            self._note(self._insist("GET", f"jobs/{job['id']}?wait=50"))
        eventually(lambda: all(self._insist("GET", f"models/{model}")["version"] for model in MODELS), "two models")
        self.counts.clear()
        stop = threading.Event()

        def repeat(action: Callable[[int], None]) -> None:
            for step in itertools.takewhile(lambda _: not stop.is_set(), range(MOST_STEPS)):
                action(step)
                time.sleep(2 * PAUSE_SECONDS * random.random())

        with ThreadPoolExecutor(5) as pool:
            actions = (self._append, self._forecast, self._upload, self._export, self._train)
            threads = [pool.submit(repeat, action) for action in actions]
            try:
                yield
            finally:
                stop.set()
                for thread in threads:
                    thread.result()

    def audit(self) -> None:
        """Once the faults and the traffic have stopped."""
        for status in ("queued", "running"):
            eventually(lambda s=status: not self._insist("GET", f"jobs?status={s}")["total"], "all jobs to end")
        rows = self._insist("GET", "datasets/ledger/observations")
        stored = {(row["unique_id"], _hour(row["ds"])): row["y"] for row in rows if row["y"] is not None}
        for hour in self._hours | {hour for _, hour in stored}:
            for row in _ledger_rows(hour):
                self._check(stored.get((row["unique_id"], hour)) == row["y"], f"{row} is lost")
        self._export(0)
        jobs = [self.job(job_id) for job_id in {*self._jobs, *self._listed_jobs()}]
        for job in jobs:
            self._note(job)
            self._check(job["status"] == "succeeded", f"job {job['id']} is {job['status']}: {job['error']}")
        self.counts["jobs run again"] = sum(job["attempts"] > 1 for job in jobs)
        for model in MODELS:
            self._audit_versions(model, sorted(job["version"] or 0 for job in jobs if job["model"] == model), rows)

    def _listed_jobs(self) -> list[int]:
        return [job["id"] for job in self._insist("GET", "jobs?limit=1000")["items"]]

    def _audit_versions(self, model: str, made: list[int], rows: list[dict[str, Any]]) -> None:
        kept = [each["version"] for each in self._insist("GET", f"models/{model}/versions?limit=1000")["items"]]
        self._check(
            made == list(range(1, max(kept) + 1)), f"{model} has {max(kept)} versions, and its jobs made {made}"
        )
        for version in kept:
            path = f"models/{model}/forecast?version={version}"
            answers = self._insist("GET", path), self._insist("POST", path, json={"history": rows})
            served, replayed = ([row["mean"] for row in answer["forecast"]] for answer in answers)
            self._check(np.allclose(served, replayed, rtol=1e-3), f"{model} {version} differs from a replay")
