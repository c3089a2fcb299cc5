"""The client on a million rows, beside what one would write by hand with httpx and pandas.

python bench/client.py http://127.0.0.1:8000
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from timing import Timer, trial

from tempocast.client import Client

NAME, SERIES, DAYS, HORIZON = "bench-client", 5000, 200, 50
TIMER = Timer(repeats=3, warm_up=0, statistic=min)


def main(url: str) -> None:
    client, random = Client(url, progress=False), np.random.default_rng(0)
    http = client.connection.http
    index = pd.MultiIndex.from_product([map("{:05}".format, range(SERIES)), pd.date_range("2024-01-01", periods=DAYS)])
    frame = index.to_frame(index=False, name=["unique_id", "ds"]).assign(y=random.gamma(9, size=len(index)).round(2))

    def race(task: str, ours: Callable[[], object], plain: Callable[[], object], before=lambda: None) -> None:
        mine, theirs = TIMER.seconds(trial(ours, before)), TIMER.seconds(trial(plain, before))
        print(f"{task:32} {mine:5.2f} s, by hand {theirs:5.2f} s, ratio {mine / theirs:.2f}", flush=True)

    def by_hand(path: str, key: str | None = None) -> pd.DataFrame:
        answer = http.get(path).json()
        rows = pd.DataFrame(answer[key] if key else answer)
        return rows.assign(ds=pd.to_datetime(rows.ds))

    dataset = f"/v1/datasets/{NAME}"
    race(
        f"upload {len(frame)} rows",
        partial(client.upload, NAME, frame),
        lambda: http.put(dataset, content=frame.to_csv(index=False)).raise_for_status(),
        partial(http.delete, f"{dataset}?force=true"),
    )
    race(f"fetch {len(frame)} rows", partial(client.observations, NAME), partial(by_hand, f"{dataset}/observations"))
    client.train(NAME, horizon=HORIZON, quality="fast", channels=4)
    plain = partial(by_hand, f"/v1/models/{NAME}/forecast", "forecast")
    race(f"fetch {SERIES * HORIZON} forecast rows", partial(client.forecast, NAME), plain)
    client.delete_dataset(NAME, force=True)


if __name__ == "__main__":
    main(sys.argv[1])
