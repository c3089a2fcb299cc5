"""API processes and workers that can be killed cheaply: each is the real command, forked after its imports."""

import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self
from unittest import mock

import backing

from tempocast.models.training.presets import FROM_PRETRAINED, FROM_SCRATCH

BRIEF_STEPS = 8

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["preloaded"])


def eventually(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + backing.PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.1)


@contextmanager
def brief_trainings() -> Iterator[None]:
    """`fast` takes a few steps only. That is enough where the subject is the job, and not the forecast."""
    with (
        mock.patch.dict(FROM_PRETRAINED, fast=(replace(FROM_PRETRAINED["fast"][0], steps=BRIEF_STEPS),)),
        mock.patch.dict(FROM_SCRATCH, fast=replace(FROM_SCRATCH["fast"], steps=BRIEF_STEPS)),
    ):
        yield


def _tempocast(arguments: list[str], environment: dict[str, str], log: Path, brief: bool) -> None:
    from tempocast.service.cli import app

    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    os.environ.clear()
    os.environ.update(environment)
    with brief_trainings() if brief else nullcontext():
        app(arguments)


def fork(arguments: list[str], environment: dict[str, str], log: Path, *, brief: bool = True) -> BaseProcess:
    """Runs `tempocast ARGUMENTS`."""
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent), OMP_NUM_THREADS="1"):
        forkserver.ensure_running()  # which does not inherit sys.path
    process = _forks.Process(target=_tempocast, args=(arguments, environment, log, brief))
    process.start()
    return process


class Cluster:
    def __init__(self, folder: Path, environment: dict[str, str], *, copies: int) -> None:
        self._log, self._environment = folder / "log", environment
        self._log.touch()
        self._running: dict[BaseProcess, list[str]] = {}
        self._ports = [backing.free_port() for _ in range(copies)]
        self.urls = [f"http://127.0.0.1:{port}" for port in self._ports]

    @property
    def apis(self) -> list[BaseProcess]:
        return [process for process, arguments in self._running.items() if arguments[0] == "serve"]

    @property
    def workers(self) -> list[BaseProcess]:
        return [process for process, arguments in self._running.items() if arguments[0] == "worker"]

    def _start(self, arguments: list[str]) -> None:
        self._running[fork(arguments, self._environment, self._log)] = arguments

    def kill(self, *processes: BaseProcess) -> None:
        """And waits for their replacements: one that finds no database ends, for its supervisor to start again."""
        started = self._started()
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
            self._start(self._running.pop(process))
        eventually(lambda: self._started() >= started + len(processes), "the replacements")

    def _started(self) -> int:
        return len(re.findall(r"Serving http|Worker \d+ is ready", self.logs()))

    def unplanned_deaths(self) -> list[str]:
        return [
            f"{words[0]} ended with {each.exitcode}"
            for each, words in self._running.items()
            if each.exitcode is not None
        ]

    def logs(self) -> str:
        return self._log.read_text()

    def __enter__(self) -> Self:
        for port in self._ports:
            self._start(["serve", "--port", str(port), "--workers", "0"])
            self._start(["worker"])
        eventually(lambda: self._started() == len(self._running), "the processes to start")
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind:
            print(self.logs()[-10_000:], *self.unplanned_deaths(), sep="\n")
        for process in self._running:
            process.kill()
            process.join()
