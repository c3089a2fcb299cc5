"""Made-up situations with a known right answer, over HTTP: the share of each effect that the forecast misses.

python bench/situations.py [FILE] [--seeds 5] [--quality standard] [--cases a,b]

FILE is Python. Its `CASES` maps a name to (make, limit). `make(generator)` gives a case, which has `rows` to upload,
a model's `settings`, and `missed(forecast)`. The exit status is 1 if a case's mean is over its limit.
"""

import argparse
import runpy
import statistics
import sys
from pathlib import Path

import httpx
import numpy as np
import suite
from server import serve, train

FILE = suite.SHARED / "bench" / "situations.py"
NAME = "situation"


def missed(client: httpx.Client, case, quality: str) -> float:
    client.put(f"/v1/datasets/{NAME}", content=case.rows.to_csv(index=False))
    train(client, NAME, **case.settings | {"quality": quality})
    forecast = client.get(f"/v1/models/{NAME}/forecast", params={"format": "csv"}).content
    client.delete(f"/v1/datasets/{NAME}", params={"force": True})
    return case.missed(suite.read(forecast))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=FILE)
    parser.add_argument("--seeds", type=int, default=5, help="of the made-up data")
    parser.add_argument("--quality", default="standard")
    parser.add_argument("--cases")
    arguments = parser.parse_args()
    cases = runpy.run_path(str(arguments.file))["CASES"]
    names = arguments.cases.split(",") if arguments.cases else list(cases)
    if unknown := [name for name in names if name not in cases]:
        parser.error(f"there is no case {unknown[0]!r}, only {', '.join(cases)}")
    passed = 0
    with serve(threads=1) as (client, _):
        print("| Situation | Missed | Worst seed | Limit | Within it |")
        for name in names:
            make, limit = cases[name]
            made = (make(np.random.default_rng(seed)) for seed in range(arguments.seeds))
            shares = [missed(client, case, arguments.quality) for case in made]
            mean = statistics.fmean(shares)
            passed += mean <= limit
            print(
                f"| {name} | {mean:.3f} | {max(shares):.3f} | {limit} | {'yes' if mean <= limit else 'no'} |",
                flush=True,
            )
    print(f"{passed} of {len(names)} within the limit")
    return int(passed < len(names))


if __name__ == "__main__":
    sys.exit(main())
