"""Kills every part of a busy service, over and over, and checks that nothing acknowledged is lost or served stale.

python bench/faults.py [--rounds 20] [--setup postgresql|embedded]
"""

import argparse
import json
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import backing
from cluster import Cluster, eventually
from traffic import Traffic

LEASE_SECONDS = 2
SETTINGS = {"TEMPOCAST_LEASE_SECONDS": str(LEASE_SECONDS), "TEMPOCAST_MAX_ATTEMPTS": "1000"}


def freeze_worker(cluster: Cluster, traffic: Traffic) -> None:
    """Until its job has gone to the other worker. It then wakes, and must commit nothing."""
    while True:
        eventually(lambda: len(traffic.running()) == len(cluster.workers), "every worker to be busy")
        frozen = random.choice(cluster.workers)
        os.kill(frozen.pid, signal.SIGSTOP)
        held = traffic.running()
        eventually(lambda held=held: not held & traffic.running(), "the frozen worker to lose its lease")
        taken_over = any(traffic.job(job_id)["attempts"] > attempts for job_id, attempts in held)
        time.sleep(0.3)
        taken_over |= any(traffic.job(job_id)["status"] == "queued" for job_id, _ in held)
        os.kill(frozen.pid, signal.SIGCONT)
        if taken_over:
            return


def faults_of(setup: str, stack: ExitStack, folder: Path) -> tuple[Cluster, dict[str, Callable[[Traffic], None]]]:
    if setup == "embedded":
        cluster = stack.enter_context(Cluster(folder, SETTINGS | {"TEMPOCAST_DATA": str(folder)}, copies=1))
        return cluster, {"API and worker killed": lambda _: cluster.kill(*cluster.apis, *cluster.workers)}
    postgres, redis = stack.enter_context(backing.Postgres()), stack.enter_context(backing.Redis())
    urls = {"TEMPOCAST_DATABASE_URL": postgres.url(), "TEMPOCAST_BROKER_URL": redis.url()}
    cluster = stack.enter_context(Cluster(folder, SETTINGS | urls, copies=2))
    return cluster, {
        "worker killed": lambda _: cluster.kill(random.choice(cluster.workers)),
        "API killed": lambda _: cluster.kill(random.choice(cluster.apis)),
        "Redis killed and emptied": lambda _: (redis.kill(), time.sleep(random.random()), redis.start()),
        "PostgreSQL killed": lambda _: (postgres.kill(), postgres.start()),
        "worker frozen past its lease": lambda traffic: freeze_worker(cluster, traffic),
    }


def run(setup: str, rounds: int) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        cluster, faults = faults_of(setup, stack, Path(folder))
        traffic, done = Traffic(cluster.urls), Counter()
        with traffic.flowing():
            for number in range(rounds):
                for name, fault in faults.items():
                    traffic.wait_until_busy()
                    time.sleep(0.3 * random.random())
                    fault(traffic)
                    done[name] += 1
                traffic.wait_for_a_version()
                print(f"{setup}: round {number + 1} of {rounds}", file=sys.stderr)
        traffic.audit()
        violations = traffic.violations + cluster.unplanned_deaths()
        if violations:
            print(cluster.logs()[-10_000:], file=sys.stderr)
        return {"faults": done, "traffic": traffic.counts, "violations": violations}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help="times that each fault strikes")
    parser.add_argument("--setup", choices=["postgresql", "embedded"], help="the default is both")
    arguments = parser.parse_args()
    setups = [arguments.setup] if arguments.setup else ["postgresql", "embedded"]
    results = {setup: run(setup, arguments.rounds) for setup in setups}
    print(json.dumps(results, indent=2))
    sys.exit(any(result["violations"] for result in results.values()))
